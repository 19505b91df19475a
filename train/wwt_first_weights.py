"""Starts a grounded WWT from what SigLIP knows of words, so that a rare concept needs only a few photos."""

import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.backbones.siglip import SIGLIP_CHANNELS
from captioning.models.wwt.grounded import GroundedNetwork
from train.text_vectors import text_vectors

BACKBONE = "siglip-dinov2"  # the one whose first channels lie in the space of SigLIP's phrases


@torch.no_grad()
def start_from_siglip(network: GroundedNetwork) -> None:
    size = network.config.hidden
    vectors = text_vectors([f"a photo of {theme}" for theme in network.themes], network.vocabulary.words)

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
