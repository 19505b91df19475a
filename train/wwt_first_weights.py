"""Starts a grounded WWT from what SigLIP knows of words, so that a rare concept needs only a few photos."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor

from captioning.backbones.devices import has_fast_bfloat16
from captioning.backbones.feature_cache import features_folder
from captioning.backbones.siglip import SIGLIP_CHANNELS, SigLipText
from captioning.backbones.specs import SIGLIP
from captioning.core.batching import batches
from captioning.core.storage import replacing
from captioning.models.wwt.grounded import GroundedNetwork

BACKBONE = "siglip-dinov2"  # the one whose first channels lie in the space of SigLIP's phrases
_PHRASES_IN_A_BATCH = 24


@torch.no_grad()
def start_from_siglip(network: GroundedNetwork) -> None:
    size = network.config.hidden
    vectors = _text_vectors([f"a photo of {theme}" for theme in network.themes], network.vocabulary.words)

    # A cell then scores for a concept as it agrees with that concept's phrase.
    of_themes, axes = _principal_coordinates(vectors["phrases"], size)
    detector = network.detector
    for projection, concepts in ((detector.of_cells, detector.where), (detector.of_summary, detector.what)):
        projection.weight[: len(axes)] = 0
        projection.weight[: len(axes), :SIGLIP_CHANNELS] = axes
        concepts.weight.zero_()
        concepts.weight[:, : len(axes)] = of_themes

    of_words, axes = _principal_coordinates(F.normalize(vectors["words"]), size)
    network.embedding.weight[:, : len(axes)] = of_words


def _principal_coordinates(vectors: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """The vectors on their strongest axes, scaled to length 1, and those axes: [vectors, n] and [n, channels]."""
    centred = vectors - vectors.mean(0)
    axes = torch.linalg.svd(centred, full_matrices=False).Vh[:most]
    return F.normalize(centred @ axes.T), axes


def _text_vectors(phrases: Sequence[str], words: Sequence[str]) -> dict[str, Tensor]:
    """Kept on disk, so that a resumed run starts from the same numbers and does not load the text tower."""
    digest = hashlib.blake2b(repr((phrases, words)).encode(), digest_size=6).hexdigest()
    file = features_folder("siglip-base") / f"text-{digest}.safetensors"
    if not file.is_file():
        with torch.random.fork_rng(devices=[]):  # building draws random numbers
            tower = SigLipText(replace(SIGLIP, files=(*SIGLIP.files, "tokenizer.json")).download())
        of_words = tower.word_vectors(words)
        if has_fast_bfloat16(torch.device("cpu")):
            tower.bfloat16()
        of_phrases = torch.cat([tower(batch) for batch in batches(phrases, _PHRASES_IN_A_BATCH)])
        with replacing(file) as scratch:
            save_file({"phrases": of_phrases, "words": of_words}, scratch)
    return load_file(file)
