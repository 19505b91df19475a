"""SigLIP's text tower, loaded at first need: few visitors ask for a phrase that no checkpoint holds."""

import threading

import torch
from cachetools import LRUCache, cached
from torch import Tensor

from captioning.models.backbones.backbone import building
from captioning.models.backbones.siglip import SigLipText
from captioning.models.backbones.specs import SIGLIP_WITH_TOKENIZER
from captioning.models.backbones.weights import intact_files

REMEMBERED_PHRASES = 1000


@cached(LRUCache(REMEMBERED_PHRASES), lock=threading.Lock())
def phrase_vector(phrase: str) -> Tensor:
    """On the processor, and of length 1."""
    with torch.no_grad():
        vectors: Tensor = text_tower()([phrase])
    return vectors[0]


@cached({}, condition=threading.Condition())
def text_tower() -> SigLipText:
    files = intact_files(SIGLIP_WITH_TOKENIZER)
    with building():
        return SigLipText(files).eval().requires_grad_(False)
