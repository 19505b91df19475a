"""Chooses between the model for rendered scenes and the model for photographs."""

from collections.abc import Callable

from captioning.core.images import PictureSource
from captioning.models.mvam.captioner import ChangeCaptioner

AUTOMATIC = "auto"


def with_companion(name: str) -> list[str]:
    """Fig. 5 sets the model without RAF beside the one with it."""
    return [name, "mvam"] if name == "mvam-raf" else [name]


def choose_model(
    name: str, load: Callable[[str], ChangeCaptioner], before: PictureSource, after: PictureSource
) -> ChangeCaptioner:
    """The model of that name, or for `AUTOMATIC` the shipped one that suits the pictures."""
    if name != AUTOMATIC:
        return load(name)
    # Features are remembered, so a pair that the scene model knows costs nothing to recognise.
    for_scenes = load("mvam-raf")
    if not for_scenes._guard.is_strange([picture.features for picture in for_scenes._encode([before, after])]):
        return for_scenes
    # To it, a render in a new light is as strange as a photo. The photo model tells the two apart.
    for_photos = load("mvam-photo")
    features = [picture.features for picture in for_photos._encode([before, after])]
    return for_scenes if for_photos._guard.is_rendered(features) else for_photos
