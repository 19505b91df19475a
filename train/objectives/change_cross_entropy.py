"""M-VAM's cross-entropy (Eq. 16), and the terms that shape its map."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.decoding import previous_words
from captioning.core.grid import CELLS, GRID, Box
from captioning.models.mvam.matching import Matching
from captioning.models.mvam.network import ChangeNetwork
from captioning.models.mvam.sorting import SortingPooling
from captioning.scenes.claims import kind_of
from captioning.scoring.pointing import true_map
from train.batches import Batch, Corpus
from train.objectives.base import SHOWN_IN, Objective, Terms, word_losses, working_precision
from train.objectives.sorting import sorting_loss
from train.settings import ChangeLoss


class ChangeEntropy(Objective):
    later_stage = False

    def __init__(self, network: ChangeNetwork, corpus: Corpus, weights: ChangeLoss) -> None:
        super().__init__()
        self.network, self.corpus, self.weights = network, corpus, weights
        guessing = weights.words and not self.later_stage  # this head is not kept between stages
        self.guess_words = nn.Linear(network.config.hidden, len(corpus.vocabulary)) if guessing else None

    def forward(self, batch: Batch) -> Terms:
        return self.terms(batch, self.match(batch))

    def match(self, batch: Batch) -> Matching:
        matching: Matching = self.network.match(working_precision(batch.features[:, :CELLS]), batch.pictures)
        return matching

    def terms(self, batch: Batch, matching: Matching) -> Terms:
        weights, changed = self.weights, 1 - matching.unchanged
        pool, losses = self.network.pool, {}
        if weights.sorting and isinstance(pool, SortingPooling):
            found = pool.sort(matching, matching.unchanged)
            memory = pool.read(found, matching, matching.unchanged)
            examples = [self.corpus.examples[index] for index in batch.indices]
            losses["sorting"] = weights.sorting * sorting_loss(found, examples, self.corpus.vocabulary)
        else:
            memory = pool(matching, matching.unchanged)
        readout, _ = self.network.decoder(memory, previous_words(batch.targets))
        losses["cross-entropy"] = word_losses(readout.log_probabilities, batch.targets).sum(-1).mean(-1)  # Eq. 16
        mass = changed.sum((1, 2))
        kinds = [self._reported_kind(index) for index in batch.indices]
        silent = changed.new_tensor([kind == "none" for kind in kinds])
        if self.later_stage:
            losses["cross-entropy"] = losses["cross-entropy"] * (1 + (weights.distractor_weight - 1) * silent)
        if weights.sparsity or weights.silence:
            losses["sparsity"] = (weights.sparsity + weights.silence * silent) * mass.log1p()
        if weights.presence:
            shown = changed.new_tensor([SHOWN_IN.get(kind, (0, 0)) for kind in kinds])
            losses["presence"] = -weights.presence * (shown * (changed.amax(-1) + 1e-3).log()).sum(-1)
        if self.guess_words:
            guesses = self.guess_words(memory[:, 0]).float() - 2  # most words are absent
            errors = F.binary_cross_entropy_with_logits(guesses, self._word_shares(batch, guesses), reduction="none")
            losses["words"] = weights.words * errors.sum(-1)
        if weights.masks:
            losses["masks"] = weights.masks * self._mask_loss(batch, changed)
        return Terms(losses, {"map mass": mass})

    def _reported_kind(self, index: int) -> str:
        return kind_of(self.corpus.vocabulary.decode(self.corpus.targets(self.corpus.references[index][0])))

    def _word_shares(self, batch: Batch, like: Tensor) -> Tensor:
        """The share of each example's references that use each word."""
        shares = np.zeros(like.shape, np.float32)
        for row, index in zip(shares, batch.indices, strict=True):
            for reference in (references := self.corpus.references[index]):
                row[self.corpus.targets(reference)] += 1 / len(references)
        return torch.from_numpy(shares).to(like.device)

    def _mask_loss(self, batch: Batch, changed: Tensor) -> Tensor:
        """C should be 1 in the middle of a box and 0 well outside it. A box says too little about its rim."""
        inside, near = np.zeros((2, len(changed), 2, GRID, GRID), np.float32)
        known = changed.new_zeros(len(changed))
        for n, index in enumerate(batch.indices):
            for side, boxes in enumerate(self.corpus.examples[index].boxes):
                known[n] = 1
                inside[n, side] = true_map([_resized(box, 0.55, 0) for box in boxes])
                near[n, side] = true_map([_resized(box, 1, 0.4 / GRID) for box in boxes])
        core, rim = (torch.from_numpy(cells).flatten(2).to(changed.device) for cells in (inside, near))
        found = -(core * (changed + 1e-4).log()).sum((1, 2)) / core.sum((1, 2)).clamp(min=1)
        return known * (found - ((1 - rim) * (1 - changed + 1e-4).log()).sum((1, 2)) / 12)


class BalancedEntropy(ChangeEntropy):
    later_stage = True


def _resized(box: Box, scale: float, margin: float) -> Box:
    left, top, right, bottom = box
    dx, dy = (right - left) * (scale - 1) / 2 + margin, (bottom - top) * (scale - 1) / 2 + margin
    return left - dx, top - dy, right + dx, bottom + dy
