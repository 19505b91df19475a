"""What the network holds of a photo before it writes a word."""

import torch

from captioning.backbones.grid import GRID
from captioning.core.pictures import Picture
from captioning.core.protocol import Query
from captioning.core.steps import Departures, PhotoSteps
from captioning.models.wwt.config import ThemeConfig
from captioning.models.wwt.model import WwtModel


@torch.no_grad()
def steps_of(model: WwtModel, photo: Picture) -> PhotoSteps:
    memory, _ = model.memory_of([Query((photo,))])
    concept_maps = memory.theme_maps[0].float().cpu().numpy()
    return PhotoSteps((GRID, GRID), concept_maps, _departures(model.network.config))


def _departures(config: ThemeConfig) -> Departures:
    if not config.concept_attention:
        return {"what": "This variant has no concept attention: every concept gets an even share."}
    if config.tied:
        fading = " One that has been said loses its pull, so that the caption moves on." if config.is_grounded else ""
        return {
            "what": f"Attention goes only to concepts that were detected.{fading}",
            "words": "A concept's words are as likely as that concept is attended to, so what is shown decides them.",
        }
    return {}
