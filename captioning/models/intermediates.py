"""A model's intermediate values. Only our own architectures show them; for any other model these give None."""

from captioning.core.captioner import Captioner
from captioning.core.devices import turn_on
from captioning.core.pictures import Picture
from captioning.models.mvam.model import MvamModel, pair_steps
from captioning.models.neural import PairSteps, PhotoSteps
from captioning.models.wwt.model import WwtModel, photo_steps


def steps_for_pair(captioner: Captioner, before: Picture, after: Picture) -> PairSteps | None:
    model = captioner.model
    if not isinstance(model, MvamModel):
        return None
    with turn_on(model.device):
        return pair_steps(model, before, after)


def steps_for_photo(captioner: Captioner, photo: Picture) -> PhotoSteps | None:
    model = captioner.model
    if not isinstance(model, WwtModel):
        return None
    with turn_on(model.device):
        return photo_steps(model, photo)
