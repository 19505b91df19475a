"""Chooses the shipped checkpoints that suit some pictures."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from captioning.core.captioner import Captioner
from captioning.core.devices import turn_on
from captioning.core.pictures import Picture, PictureError
from captioning.core.shipped import FOR_PHOTO_PAIRS, FOR_PHOTOS, FOR_SCENE_PAIRS
from captioning.models.neural import NeuralModel
from captioning.models.out_of_distribution import UNFAMILIAR

Load = Callable[[str], Captioner]

_TYPICAL = 0.65  # of the scene model's unfamiliarity. Most renders lie below, and photos of a bare table from 0.85 up
# Of the likeness to renders. They score above 0.65, most photos near 0, and photos of toy blocks up to 0.6.
_RENDERED = 0.65
_RENDERED_IF_FAMILIAR = 0.45


def suited_to(pictures: Sequence[Picture], load: Load) -> tuple[str, ...]:
    """The default's name, and then those that it is compared with."""
    if len(pictures) == 1:
        return FOR_PHOTOS

    # Features are remembered, so a typical render costs nothing to recognise.
    for_scenes = load(FOR_SCENE_PAIRS[0]).model
    assert isinstance(for_scenes, NeuralModel)
    with turn_on(for_scenes.device):
        of_scenes = [picture.features for picture in for_scenes.encode(pictures)]
        unfamiliarity = for_scenes.out_of_distribution.unfamiliarity(of_scenes)
    if unfamiliarity < _TYPICAL:
        return FOR_SCENE_PAIRS

    # To it, a render in a new light is as unfamiliar as a photo, and a mug on a bare table may pass for a render.
    for_photos = load(FOR_PHOTO_PAIRS[0]).model
    assert isinstance(for_photos, NeuralModel)
    with turn_on(for_photos.device):
        of_photos = [picture.features for picture in for_photos.encode(pictures)]
        likeness = for_photos.out_of_distribution.likeness_to_renders(of_photos)
    needed = _RENDERED if unfamiliarity > UNFAMILIAR else _RENDERED_IF_FAMILIAR
    return FOR_SCENE_PAIRS if likeness > needed else FOR_PHOTO_PAIRS


def suited_to_first_readable(inputs: Iterable[Sequence[Picture]], load: Load) -> tuple[str, ...]:
    for pictures in inputs:
        with suppress(PictureError):  # the run lists it
            return suited_to(pictures, load)
    return FOR_SCENE_PAIRS
