"""A model's intermediate values. Only our own architectures show them; for any other model these give None."""

from captioning.core.captioner import Captioner
from captioning.core.pictures import Picture
from captioning.models.mvam.model import MvamModel, pair_steps
from captioning.models.neural import PairSteps, PhotoSteps
from captioning.models.wwt.model import WwtModel, photo_steps


def steps_for_pair(captioner: Captioner, before: Picture, after: Picture) -> PairSteps | None:
    model = captioner.model
    return pair_steps(model, before, after) if isinstance(model, MvamModel) else None


def steps_for_photo(captioner: Captioner, photo: Picture) -> PhotoSteps | None:
    model = captioner.model
    return photo_steps(model, photo) if isinstance(model, WwtModel) else None
