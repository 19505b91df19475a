"""Starts a grounded WWT from what SigLIP knows of words, so that a rare concept needs only a few photos."""

import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.models.backbones.siglip import SIGLIP_CHANNELS
from captioning.models.wwt.grounded import GroundedNetwork
from train.text_vectors import text_vectors

BACKBONE = "siglip-dinov2"  # the one whose first channels lie in the space of SigLIP's phrases


@torch.no_grad()
def start_from_siglip(network: GroundedNetwork) -> None:
    size = network.config.hidden
    vectors = text_vectors([f"a photo of {concept}" for concept in network.concepts], network.vocabulary.words)

    # A cell then scores for a concept as it agrees with that concept's phrase.
    of_concepts, axes = _principal_coordinates(vectors["phrases"], size)
    detector = network.detector
    for projection, concepts in ((detector.of_cells, detector.where), (detector.of_summary, detector.what)):
        projection.weight[: len(axes)] = 0
        projection.weight[: len(axes), :SIGLIP_CHANNELS] = axes
        concepts.weight.zero_()
        concepts.weight[:, : len(axes)] = of_concepts

    of_words, axes = _principal_coordinates(F.normalize(vectors["words"]), size)
    network.embedding.weight[:, : len(axes)] = of_words


def _principal_coordinates(vectors: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """The vectors on their strongest axes, scaled to length 1, and those axes: [vectors, n] and [n, channels]."""
    centred = vectors - vectors.mean(0)
    axes = torch.linalg.svd(centred, full_matrices=False).Vh[:most]
    return F.normalize(centred @ axes.T), axes


# ── New concepts of a trained model ───────────────────────────────────────────────────────────────────────────────────

_ORDINARY_PHRASES = 16  # of old concepts. What they have in common is taken out of a new one's phrase


def with_room_for_new_concepts(weights: dict[str, Tensor], old: int, new: int) -> dict[str, Tensor]:
    """Columns of zeros, so that what the model says is at first not disturbed by the new concepts' values in T."""
    roomy = {}
    for name in ("to_context.weight", "concept_key.weight"):  # both read T first
        of_concepts, of_the_rest = weights[name].tensor_split([old], dim=1)
        roomy[name] = torch.cat([F.pad(of_concepts, (0, new)), of_the_rest], 1)
    roomy["detector.what.weight"] = F.pad(weights["detector.what.weight"], (0, 0, 0, new))
    return weights | roomy


@torch.no_grad()
def point_at_phrases(network: GroundedNetwork, old: int) -> None:
    """A new concept's map starts where SigLIP sees its name. A few captions could not teach it where to look."""
    names = list(network.concepts)
    ordinary = names[: old : max(1, old // _ORDINARY_PHRASES)]
    phrases = text_vectors([f"a photo of {name}" for name in (*ordinary, *names[old:])])["phrases"]
    directions = phrases[len(ordinary) :] - phrases[: len(ordinary)].mean(0)
    where, of_cells = network.detector.where.weight, network.detector.of_cells.weight[:, :SIGLIP_CHANNELS]
    where[old:] = F.normalize(directions @ of_cells.T) * where[:old].norm(dim=1).mean()
