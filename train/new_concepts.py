"""Gives a trained "wwt-grounded" a concept for each new word that a user's captions keep using."""

from collections import Counter

import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.backbones.siglip import SIGLIP_CHANNELS
from captioning.core.vocabulary import Vocabulary
from captioning.models.wwt.grounded import GroundedNetwork
from captioning.models.wwt.themes import Themes, choose_themes
from train.class_themes import Photos
from train.text_vectors import text_vectors

FEWEST_PHOTOS = 3  # whose captions must use a word
_MOST_NEW = 64
_ORDINARY_PHRASES = 16  # of old concepts. What they have in common is taken out of a new one's phrase


def with_new_themes(known: Themes, photos: Photos, vocabulary: Vocabulary) -> Themes:
    """The new ones come last. A new form of a known theme's word joins that theme."""
    themes = dict(known)
    theme_of = {word: theme for theme, words in known.items() for word in words}
    photos_with = Counter(word for captions in photos for word in {word for caption in captions for word in caption})
    for name, words in choose_themes(photos, vocabulary.words, len(vocabulary)).items():
        unplaced = tuple(word for word in words if word not in theme_of and photos_with[word])
        if old := next((theme_of[word] for word in words if word in theme_of), None):
            themes[old] += unplaced
        elif sum(photos_with[word] for word in words) >= FEWEST_PHOTOS and len(themes) < len(known) + _MOST_NEW:
            themes[name] = words
    return themes


def with_room_for_new_themes(weights: dict[str, Tensor], old: int, new: int) -> dict[str, Tensor]:
    """Columns of zeros, so that what the model says is at first not disturbed by the new themes' values in T."""
    roomy = {}
    for name in ("to_context.weight", "concept_key.weight"):  # both read T first
        of_themes, of_the_rest = weights[name].tensor_split([old], dim=1)
        roomy[name] = torch.cat([F.pad(of_themes, (0, new)), of_the_rest], 1)
    roomy["detector.what.weight"] = F.pad(weights["detector.what.weight"], (0, 0, 0, new))
    return weights | roomy


@torch.no_grad()
def point_at_phrases(network: GroundedNetwork, old: int) -> None:
    """A new theme's map starts where SigLIP sees its name. A few captions could not teach it where to look."""
    names = list(network.themes)
    ordinary = names[: old : max(1, old // _ORDINARY_PHRASES)]
    phrases = text_vectors([f"a photo of {name}" for name in (*ordinary, *names[old:])])["phrases"]
    directions = phrases[len(ordinary) :] - phrases[: len(ordinary)].mean(0)
    where, of_cells = network.detector.where.weight, network.detector.of_cells.weight[:, :SIGLIP_CHANNELS]
    where[old:] = F.normalize(directions @ of_cells.T) * where[:old].norm(dim=1).mean()
