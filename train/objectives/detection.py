"""Trains the concept detector: a photo has a theme if any of its captions uses one of the theme's words."""

import numpy as np

from captioning.backbones.grid import CELLS
from captioning.core.grid import Array
from captioning.core.transfer import sent
from captioning.models.wwt.base import PhotoNetwork
from captioning.models.wwt.detector import noisy_or
from captioning.models.wwt.network import ThemeNetwork
from train.batches import Batch, Corpus
from train.objectives.base import Objective, Terms, working_precision


class ThemeLabels:
    """Holds the words' themes in main memory, so that a step need not fetch them from the device."""

    def __init__(self, network: PhotoNetwork, corpus: Corpus) -> None:
        self._theme_of = network.word_themes.cpu().numpy()
        self._themes = len(network.themes)
        self._references = corpus.references

    def __call__(self, indices: list[int]) -> Array:
        """[photos, themes]: 1 where a reference mentions the theme."""
        labels = np.zeros((len(indices), self._themes + 1), np.float32)
        for row, index in zip(labels, indices, strict=True):
            known = [word for words in self._references[index] for word in words if word < len(self._theme_of)]
            row[self._theme_of[known]] = 1
        return labels[:, :-1]  # the last place took the words without a theme


class Detection(Objective):
    def __init__(self, network: ThemeNetwork, corpus: Corpus) -> None:
        super().__init__()
        # Only the detector is held, so that variants of the rest can share this stage.
        self.detector = network.detector
        self.labels_of = ThemeLabels(network, corpus)

    def forward(self, batch: Batch) -> Terms:
        cells = batch.features[batch.pictures[:, 0], :CELLS]
        evidence = self.detector(working_precision(cells)).sum(1)  # −log(1 − T)
        labels = sent(self.labels_of(batch.indices), evidence.device)
        errors = (1 - labels) * evidence - labels * (noisy_or(evidence) + 1e-7).log()
        return Terms({"detection": errors.sum(-1)}, {})
