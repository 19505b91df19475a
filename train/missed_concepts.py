"""Finds the old concepts that a user's captions keep using where the detector does not see them.

A concept that is not detected cannot be said. So "photo" in "survey photo of a dog" must be learned like a new word.
"""

import numpy as np
import torch

from captioning.models.wwt.embedding_detector import EmbeddingDetector
from captioning.models.wwt.grounded import DOUBTFUL
from train.batches import Corpus
from train.new_concepts import FEWEST_PHOTOS
from train.objectives.base import working_precision
from train.objectives.detection import ThemeLabels

_MOST_PHOTOS = 256  # that are looked at


@torch.no_grad()
def missed_concepts(detector: EmbeddingDetector, labels_of: ThemeLabels, corpus: Corpus) -> list[int]:
    """Those that are doubtful in most of the photos whose captions use them."""
    indices = list(range(0, len(corpus.examples), 1 + len(corpus.examples) // _MOST_PHOTOS))
    features = corpus.features.read([corpus.examples[index].pictures[0] for index in indices])
    _, presence = detector(working_precision(features.to(detector.bias.device)))
    is_doubtful = presence.sigmoid().cpu().numpy() < DOUBTFUL
    is_used = labels_of(indices).astype(bool)
    uses, misses = is_used.sum(0), (is_used & is_doubtful).sum(0)
    return [int(concept) for concept in np.flatnonzero((misses >= FEWEST_PHOTOS) & (2 * misses > uses))]
