"""The shipped checkpoints' titles, and which of them serve which pictures."""

TITLES = {
    "mvam": "M-VAM",
    "mvam-raf": "M-VAM + RAF",
    "mvam-photo": "M-VAM for photos",
    "mvam-printed": "M-VAM as printed",
    "wwt": "WWT",
    "wwt-rl": "WWT + RL",
    "wwt-printed": "WWT as printed",
}
DESCRIPTIONS = {
    "mvam": "Mirrored Viewpoint-Adapted Matching",
    "mvam-raf": "Mirrored Viewpoint-Adapted Matching, with Reinforcement Attention Fine-tuning",
    "mvam-photo": "Mirrored Viewpoint-Adapted Matching, trained on photographs",
    "mvam-printed": "The paper's own equations, trained on rendered scenes",
    "wwt": "What and Where the Themes dominate",
    "wwt-rl": "What and Where the Themes dominate, tuned by reinforcement learning",
    "wwt-printed": "The paper's own equations, trained on Flickr8k alone",
}
# In each, the first is the default, and a comparison sets the others beside it.
FOR_PHOTOS = ("wwt-rl", "wwt")
FOR_SCENE_PAIRS = ("mvam-raf", "mvam")
FOR_PHOTO_PAIRS = ("mvam-photo",)
# A paper's own model → ours, which it is compared with.
AS_PRINTED = {"mvam-printed": "mvam-raf", "wwt-printed": "wwt-rl"}
AUTOMATIC = "auto"  # in place of a name: the default that suits the pictures


def title_of(name: str) -> str:
    return TITLES.get(name, name)


def with_companions(name: str) -> tuple[str, ...]:
    """A default with the checkpoints that it is compared with, as in M-VAM's Fig. 5. Any other name stands alone."""
    groups = (FOR_PHOTOS, FOR_SCENE_PAIRS, FOR_PHOTO_PAIRS, *AS_PRINTED.items())
    return next((group for group in groups if group[0] == name), (name,))
