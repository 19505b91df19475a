"""Trains the concept detector: a photo has a theme if any of its captions uses one of the theme's words."""

import numpy as np
import torch
from torch import Tensor

from captioning.backbones.grid import CELLS
from captioning.models.wwt.detector import noisy_or
from captioning.models.wwt.network import ThemeNetwork
from train.batches import Batch, Corpus
from train.objectives.base import Objective, Terms, working_precision


def theme_labels(word_themes: Tensor, themes: int, corpus: Corpus, batch: Batch) -> Tensor:
    """[photos, themes]: 1 where a reference mentions the theme."""
    theme_of, labels = word_themes.cpu().numpy(), np.zeros((len(batch.indices), themes + 1), np.float32)
    for row, index in zip(labels, batch.indices, strict=True):
        row[theme_of[[word for words in corpus.references[index] for word in words if word < len(theme_of)]]] = 1
    return torch.from_numpy(labels[:, :-1]).to(batch.features.device)


class Detection(Objective):
    def __init__(self, network: ThemeNetwork, corpus: Corpus) -> None:
        super().__init__()
        # Only the detector is held, so that variants of the rest can share this stage.
        self.detector, self.word_themes, self.corpus = network.detector, network.word_themes, corpus

    def forward(self, batch: Batch) -> Terms:
        cells = batch.features[batch.pictures[:, 0], :CELLS]
        evidence = self.detector(working_precision(cells)).sum(1)  # −log(1 − T)
        labels = theme_labels(self.word_themes, evidence.shape[1], self.corpus, batch)
        errors = (1 - labels) * evidence - labels * (noisy_or(evidence) + 1e-7).log()
        return Terms({"detection": errors.sum(-1)}, {})
