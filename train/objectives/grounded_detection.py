"""Trains the detector of "wwt-grounded": from captions, and from the boxes of the photos that have any."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.backbones.grid import CELLS, GRID
from captioning.core.grid import Array, Box
from captioning.core.transfer import sent, sent_like
from captioning.models.wwt.embedding_detector import FIRST_BIAS, pooled
from captioning.models.wwt.grounded import GroundedNetwork
from captioning.scoring.judges.english.phrases import parse
from captioning.scoring.judges.photos.chair import COCO_CLASSES, object_mentions
from train.batches import Batch, Corpus
from train.missed_concepts import missed_concepts
from train.objectives.base import Objective, Terms, working_precision
from train.objectives.detection import ThemeLabels
from train.settings import ThemeLoss

_FLOOR = 1e-6  # keeps a logarithm finite


class GroundedDetection(Objective):
    is_learned: Tensor  # for each concept

    def __init__(self, network: GroundedNetwork, corpus: Corpus, weights: ThemeLoss) -> None:
        super().__init__()
        self.detector = network.detector
        self.labels_of = ThemeLabels(network, corpus)
        self.corpus = corpus
        self.weights = weights
        self.names = list(network.themes)
        self.classes = [_classes_of(name) for name in self.names]
        self.cell_bias = nn.Parameter(torch.full((len(self.names),), FIRST_BIAS))
        is_learned = torch.arange(len(self.names)) >= weights.fixed_concepts
        self.register_buffer("is_learned", is_learned, persistent=False)
        if weights.fixed_concepts:
            is_learned[missed_concepts(self.detector, self.labels_of, corpus)] = True
            for shared in (self.detector.of_cells, self.detector.of_summary, self.detector.weight_of_cells):
                shared.requires_grad_(False)

    def forward(self, batch: Batch) -> Terms:
        cell_scores, presence = self.detector(working_precision(batch.features[batch.pictures[:, 0]]))
        mentioned = self.labels_of(batch.indices)
        labels = sent(mentioned, presence.device)
        losses = {"detection": self._errors(presence, labels)}
        if self.weights.cells:
            losses["cells"] = self.weights.cells * self._errors(pooled(cell_scores) + self.cell_bias, labels)
        if self.weights.boxes:
            losses["boxes"] = self.weights.boxes * self._box_loss(batch, cell_scores, mentioned)
        return Terms(losses, {})

    def _errors(self, logits: Tensor, labels: Tensor) -> Tensor:
        errors = F.binary_cross_entropy_with_logits(logits, labels, reduction="none")
        return (errors * self.is_learned).sum(-1)

    def _box_loss(self, batch: Batch, cell_scores: Tensor, labels: Array) -> Tensor:
        """A theme's map should lie inside its boxes. Where in them is left to the features, which know outlines."""
        photos, themes, shares = [], [], []
        for photo, (index, mentioned) in enumerate(zip(batch.indices, labels.tolist(), strict=True)):
            instances = self.corpus.examples[index].instances or ()
            labelled = {instance.name for instance in instances}
            for theme, classes in enumerate(self.classes):
                # A person's box is a "woman"'s only where a caption says so.
                if not labelled.isdisjoint(classes) and (mentioned[theme] or self.names[theme] in labelled):
                    photos.append(photo)
                    themes.append(theme)
                    shares.append(covered_by([each.box for each in instances if each.name in classes]))

        inside = sent_like(cell_scores, np.reshape(shares, (-1, CELLS)))
        of_photos, of_themes = sent([photos, themes], cell_scores.device, torch.long)
        mass = (cell_scores[of_photos, of_themes].softmax(-1) * inside).sum(-1)
        return cell_scores.new_zeros(len(labels)).index_add(0, of_photos, -(mass + _FLOOR).log())


def covered_by(boxes: Sequence[Box]) -> Array:
    """The share of each cell that one of the boxes covers, scaled so that the best cell has 1."""
    starts = np.arange(GRID, dtype=np.float32)
    shares = np.zeros((GRID, GRID), np.float32)
    for left, top, right, bottom in GRID * np.array(boxes, np.float32):
        across = (np.minimum(right, starts + 1) - np.maximum(left, starts)).clip(min=0)
        down = (np.minimum(bottom, starts + 1) - np.maximum(top, starts)).clip(min=0)
        shares = np.maximum(shares, np.outer(down, across))
    return shares / max(shares.max(), _FLOOR)


def _classes_of(theme: str) -> set[str]:
    if theme in COCO_CLASSES:
        return {theme}
    classes = {name for mention in object_mentions(parse(("a", theme)), None) for name in mention.classes}
    return set() if "" in classes else classes  # "glasses" may be no cups
