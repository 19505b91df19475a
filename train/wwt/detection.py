"""Trains the concept detector: a photo has a concept if any of its captions uses one of the concept's words."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.devices import to_device, to_device_of
from captioning.core.english.phrases import parse
from captioning.core.grid import Array, Box
from captioning.data.instances import COCO_CLASSES
from captioning.judges.chair import object_mentions
from captioning.models.backbones import CELLS, GRID
from captioning.models.wwt.grounded import DOUBTFUL, FIRST_BIAS, EmbeddingDetector, GroundedNetwork, pooled
from captioning.models.wwt.printed import PrintedNetwork, noisy_or
from train.batches import Batch, Corpus
from train.objective import Objective, Terms, working_precision
from train.wwt.concepts import FEWEST_PHOTOS
from train.wwt.losses import ConceptLabels, WwtLoss


class Detection(Objective):
    def __init__(self, network: PrintedNetwork, corpus: Corpus) -> None:
        super().__init__()
        # Only the detector is held, so that variants of the rest can share this stage.
        self.detector = network.detector
        self.labels_of = ConceptLabels(network, corpus)

    def forward(self, batch: Batch) -> Terms:
        cells = batch.features[batch.pictures[:, 0], :CELLS]
        evidence = self.detector(working_precision(cells)).sum(1)  # −log(1 − T)
        labels = to_device(self.labels_of(batch.indices), evidence.device)
        errors = (1 - labels) * evidence - labels * (noisy_or(evidence) + 1e-7).log()
        return Terms({"detection": errors.sum(-1)}, {})


# ── The detector of "wwt-grounded" ────────────────────────────────────────────────────────────────────────────────────
# It learns from captions, and from the boxes of the photos that have any.

_FLOOR = 1e-6  # keeps a logarithm finite


class GroundedDetection(Objective):
    is_learned: Tensor  # for each concept

    def __init__(self, network: GroundedNetwork, corpus: Corpus, weights: WwtLoss) -> None:
        super().__init__()
        self.detector = network.detector
        self.labels_of = ConceptLabels(network, corpus)
        self.corpus = corpus
        self.weights = weights
        self.names = list(network.concepts)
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
        labels = to_device(mentioned, presence.device)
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
        """A concept's map should lie inside its boxes. Where in them is left to the features, which know outlines."""
        photos, concepts, shares = [], [], []
        for photo, (index, mentioned) in enumerate(zip(batch.indices, labels.tolist(), strict=True)):
            instances = self.corpus.examples[index].instances or ()
            labelled = {instance.name for instance in instances}
            for concept, classes in enumerate(self.classes):
                # A person's box is a "woman"'s only where a caption says so.
                if not labelled.isdisjoint(classes) and (mentioned[concept] or self.names[concept] in labelled):
                    photos.append(photo)
                    concepts.append(concept)
                    shares.append(covered_by([each.box for each in instances if each.name in classes]))

        inside = to_device_of(cell_scores, np.reshape(shares, (-1, CELLS)))
        of_photos, of_concepts = to_device([photos, concepts], cell_scores.device, torch.long)
        mass = (cell_scores[of_photos, of_concepts].softmax(-1) * inside).sum(-1)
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


def _classes_of(concept: str) -> set[str]:
    if concept in COCO_CLASSES:
        return {concept}
    classes = {name for mention in object_mentions(parse(("a", concept)), None) for name in mention.classes}
    return set() if "" in classes else classes  # "glasses" may be no cups


# ── Missed concepts ───────────────────────────────────────────────────────────────────────────────────────────────────
# A concept that is not detected cannot be said. So where a user's captions keep using an old concept that the
# detector does not see, such as "photo" in "survey photo of a dog", it must be learned like a new one.

_MOST_PHOTOS = 256  # that are looked at


@torch.no_grad()
def missed_concepts(detector: EmbeddingDetector, labels_of: ConceptLabels, corpus: Corpus) -> list[int]:
    """Those that are doubtful in most of the photos whose captions use them."""
    indices = list(range(0, len(corpus.examples), 1 + len(corpus.examples) // _MOST_PHOTOS))
    features = corpus.features.read([corpus.examples[index].pictures[0] for index in indices])
    _, presence = detector(working_precision(features.to(detector.bias.device)))
    is_doubtful = presence.sigmoid().cpu().numpy() < DOUBTFUL
    is_used = labels_of(indices).astype(bool)
    uses, misses = is_used.sum(0), (is_used & is_doubtful).sum(0)
    return [int(concept) for concept in np.flatnonzero((misses >= FEWEST_PHOTOS) & (2 * misses > uses))]
