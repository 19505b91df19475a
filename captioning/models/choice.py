"""Chooses the shipped checkpoints that suit some pictures."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from captioning.core.captioner import Captioner
from captioning.core.images import PictureError
from captioning.core.pictures import Picture
from captioning.core.shipped import FOR_PHOTO_PAIRS, FOR_PHOTOS, FOR_SCENE_PAIRS
from captioning.models.neural import NeuralModel

Load = Callable[[str], Captioner]


def suited_to(pictures: Sequence[Picture], load: Load) -> tuple[str, ...]:
    """The default's name, and then those that it is compared with."""
    if len(pictures) == 1:
        return FOR_PHOTOS

    # Features are remembered, so a pair that the scene model knows costs nothing to recognise.
    for_scenes = load(FOR_SCENE_PAIRS[0]).model
    assert isinstance(for_scenes, NeuralModel)
    features = [picture.features for picture in for_scenes.encode(pictures)]
    if not for_scenes.out_of_distribution.is_unfamiliar(features):
        return FOR_SCENE_PAIRS

    # To it, a render in a new light is as unfamiliar as a photo. The photo model tells the two apart.
    for_photos = load(FOR_PHOTO_PAIRS[0]).model
    assert isinstance(for_photos, NeuralModel)
    features = [picture.features for picture in for_photos.encode(pictures)]
    return FOR_SCENE_PAIRS if for_photos.out_of_distribution.is_rendered(features) else FOR_PHOTO_PAIRS


def suited_to_first_readable(inputs: Iterable[Sequence[Picture]], load: Load) -> tuple[str, ...]:
    for pictures in inputs:
        with suppress(PictureError):  # the run lists it
            return suited_to(pictures, load)
    return FOR_SCENE_PAIRS
