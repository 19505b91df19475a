"""M-VAM's objectives: cross-entropy with the terms that shape its map, and RAF."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.checkpoints import Amount, Share
from captioning.core.decoding import previous_words, search
from captioning.core.devices import to_device, to_device_of
from captioning.core.grid import Box
from captioning.core.protocol import Perturbation
from captioning.core.tokens import END
from captioning.core.verdict import SEVERAL
from captioning.data.scenes.claims import kind_of
from captioning.judges.pointing import true_map
from captioning.models.backbones import CELLS, GRID
from captioning.models.mvam import paper
from captioning.models.mvam.edits import AlignedMatcher
from captioning.models.mvam.network import ChangeNetwork, stepper
from captioning.models.mvam.relations import RelationPooling
from captioning.models.mvam.retired.photos import SortingPooling
from captioning.models.mvam.things import ThingPooling
from train.batches import Batch, Corpus
from train.mvam.alignments import cached_alignment
from train.mvam.names import Slots
from train.mvam.pooling_losses import (
    SHOWN_IN,
    kind_of_a_clause,
    read_as_told,
    read_captions,
    relation_losses,
    sorting_loss,
)
from train.objective import Objective, Terms, deciding, working_precision

_ABSENT_WORD_LOGIT = -2  # most words are absent from a caption, so a guess starts there
_BOX_CORE = 0.55  # the share of a box's width and height in which C should be 1
_BOX_MARGIN = 0.4 / GRID  # around a box, where C is left free
_STRAY_CELLS = 12  # this many cells lit outside the boxes cost as much as a dark core


@dataclass(frozen=True)
class MvamLoss:
    """The weight of each term."""

    words: Amount = 0.5  # a guess at the caption's words from h_d alone, which gets the matching started
    sparsity: Amount = 0.2  # on log(1 + ΣC)
    silence: Amount = 1.0  # added to that for pairs whose captions say that nothing changed
    presence: Amount = 0.5  # a picture that must show what the captions report should have a cell near 1
    absence: Amount = 0.0  # and a picture that cannot show it should have none
    relations: Amount = 0.0  # the attributes, landmark and twin that the captions tell of; for relations pooling
    masks: Amount = 0.0  # true boxes supervise C
    # With sorting pooling, a change's cells should tell its type and name. With things pooling, blobs should be linked.
    sorting: Amount = 0.0
    fixed_map: bool = False  # the matching is not trained, only what reads it
    # From the balance stage on. One pair in eleven of a scene's is a distractor, against one in two of CLEVR-Change's.
    distractor_weight: Amount = 1.0
    raf: Amount = 1000.0  # λ in Eq. 19; 0 makes the RAF stage further cross-entropy
    gamma: Share = 0.025
    c: Amount = 0.1


class MvamCrossEntropy(Objective):
    guesses_words = True  # the layer for that is not kept between stages, so only the first has it

    def __init__(self, network: ChangeNetwork, corpus: Corpus, weights: MvamLoss) -> None:
        super().__init__()
        self.network = network
        self.corpus = corpus
        self.weights = weights
        self._said = cache(read_captions)
        self._slots = Slots(corpus) if network.config.has_names else None
        network.match.requires_grad_(not weights.fixed_map)
        is_guessing = weights.words and self.guesses_words
        self.guess_words = nn.Linear(network.config.hidden, len(corpus.vocabulary)) if is_guessing else None

    def forward(self, batch: Batch) -> Terms:
        return self.terms(batch, self.match(batch))

    def match(self, batch: Batch) -> paper.Matching:
        match = self.network.match
        alignments = [self._alignments(batch)] if isinstance(match, AlignedMatcher) else []
        matching: paper.Matching = match(working_precision(batch.features[:, :CELLS]), batch.pictures, *alignments)
        return matching

    def _alignments(self, batch: Batch) -> Tensor:
        pairs = [self.corpus.examples[index].pictures for index in batch.indices]
        rows = [cached_alignment(paths, [self.corpus.features.key(path) for path in paths]) for paths in pairs]
        return to_device(np.stack(rows), batch.features.device)

    def distractor_weight(self) -> float:
        return 1.0

    def terms(self, batch: Batch, matching: paper.Matching) -> Terms:
        weights = self.weights
        changed = paper.changed_map(matching.unchanged)
        memory, losses = self._pool(batch, matching)
        previous, targets = (
            self._slots(batch.targets) if self._slots else (previous_words(batch.targets), batch.targets)
        )
        readout, _ = self.network.write(memory, previous)
        cross_entropy = paper.cross_entropy(readout.log_probabilities, targets).mean(-1)

        mass = changed.sum((1, 2))
        kinds = [self._reported_kind(index) for index in batch.indices]
        is_distractor = to_device_of(changed, [kind == "none" for kind in kinds])
        weighted = 1 + (self.distractor_weight() - 1) * is_distractor
        losses["cross-entropy"] = cross_entropy * weighted
        if weights.sparsity or weights.silence:
            losses["sparsity"] = (weights.sparsity + weights.silence * is_distractor) * mass.log1p()
        if weights.presence:
            must_show = to_device_of(changed, [SHOWN_IN.get(kind, (0, 0)) for kind in kinds])
            log_peaks = (changed.amax(-1) + 1e-3).log()
            losses["presence"] = -weights.presence * (must_show * log_peaks).sum(-1)
        if weights.absence:
            losses["absence"] = weights.absence * weighted * _absence_loss(changed, kinds)
        if self.guess_words:
            guesses = self.guess_words(memory[:, 0]).float() + _ABSENT_WORD_LOGIT
            errors = F.binary_cross_entropy_with_logits(guesses, self._word_shares(batch, guesses), reduction="none")
            losses["words"] = weights.words * errors.sum(-1)
        if weights.masks:
            losses["masks"] = weights.masks * self._mask_loss(batch, changed)
        return Terms(losses, {"map mass": mass})

    def _pool(self, batch: Batch, matching: paper.Matching) -> tuple[Tensor, dict[str, Tensor]]:
        """The decoder's three vectors, and any loss that is the pooling's own."""
        pool = self.network.pool
        examples = [self.corpus.examples[index] for index in batch.indices]
        if isinstance(pool, ThingPooling):
            memory, of_links = read_as_told(pool, matching, examples)
            return memory, {"links": self.weights.sorting * of_links}
        if self.weights.relations and isinstance(pool, RelationPooling):
            said = [self._said(example.captions) for example in examples]
            meant, losses = relation_losses(pool.find(matching, matching.unchanged), said)
            return pool.read(meant, matching), {name: self.weights.relations * loss for name, loss in losses.items()}
        if not (self.weights.sorting and isinstance(pool, SortingPooling)):
            return pool(matching, matching.unchanged), {}
        found = pool.sort(matching, matching.unchanged)
        memory = pool.read(found, matching, matching.unchanged)
        return memory, {"sorting": self.weights.sorting * sorting_loss(found, examples, self.corpus.vocabulary)}

    def _reported_kind(self, index: int) -> str:
        if self.corpus.examples[index].change == SEVERAL and isinstance(self.network.pool, ThingPooling):
            return ""  # either picture may show them
        first_reference = self.corpus.targets(self.corpus.references[index][0])
        words = self.corpus.vocabulary.decode(word for word in first_reference if word != END)
        return (
            kind_of_a_clause(words)
            if isinstance(self.network.match, AlignedMatcher)
            else kind_of(self.corpus.vocabulary.decode(first_reference))
        )

    def _word_shares(self, batch: Batch, like: Tensor) -> Tensor:
        """The share of each example's references that use each word."""
        shares = np.zeros(like.shape, np.float32)
        for row, index in zip(shares, batch.indices, strict=True):
            references = self.corpus.references[index]
            for reference in references:
                row[self.corpus.targets(reference)] += 1 / len(references)
        return to_device(shares, like.device)

    def _mask_loss(self, batch: Batch, changed: Tensor) -> Tensor:
        """C should be 1 in the middle of a box and 0 well outside it. A box says too little about its rim."""
        in_core, near_box = np.zeros((2, len(changed), 2, GRID, GRID), np.float32)
        for n, index in enumerate(batch.indices):
            for side, boxes in enumerate(self.corpus.examples[index].boxes):
                in_core[n, side] = true_map([_resized(box, _BOX_CORE, 0) for box in boxes], (GRID, GRID))
                near_box[n, side] = true_map([_resized(box, 1, _BOX_MARGIN) for box in boxes], (GRID, GRID))
        core, near = (to_device(cells, changed.device).flatten(2) for cells in (in_core, near_box))
        dark_core = -(core * (changed + 1e-4).log()).sum((1, 2)) / core.sum((1, 2)).clamp(min=1)
        lit_outside = -((1 - near) * (1 - changed + 1e-4).log()).sum((1, 2)) / _STRAY_CELLS
        has_boxes = to_device_of(changed, [bool(self.corpus.examples[index].boxes) for index in batch.indices])
        return has_boxes * (dark_core + lit_outside)


class BalancedCrossEntropy(MvamCrossEntropy):
    guesses_words = False

    def distractor_weight(self) -> float:
        return self.weights.distractor_weight


def _absence_loss(changed: Tensor, kinds: Sequence[str]) -> Tensor:
    """The peak should be near 0 in a picture that cannot show what the captions report: both, for no change.

    Where their verb is not one of ours, either picture may show it, and one must.
    """
    peaks = changed.amax(-1)
    may_show = to_device_of(changed, [(0, 0) if kind == "none" else SHOWN_IN.get(kind, (1, 1)) for kind in kinds])
    is_unread = to_device_of(changed, [not kind for kind in kinds])
    too_bright = -((1 - may_show) * (1 - peaks + 1e-3).log()).sum(-1)
    too_faint = -is_unread * (peaks.amax(-1) + 1e-3).log()
    return too_bright + too_faint


def _resized(box: Box, scale: float, margin: float) -> Box:
    left, top, right, bottom = box
    dx = (right - left) * (scale - 1) / 2 + margin
    dy = (bottom - top) * (scale - 1) / 2 + margin
    return left - dx, top - dy, right + dx, bottom + dy


class Raf(BalancedCrossEntropy):
    def forward(self, batch: Batch) -> Terms:
        self.network.match.eval()  # the captions that earn the reward must be read through the map that is moved
        matching = self.match(batch)
        losses, watched = self.terms(batch, matching)
        if not self.weights.raf:
            return Terms(losses, watched)

        with deciding(self.network):
            perturbed = self._perturbed(batch, matching.unchanged)
            plain_captions = self._captions(matching, matching.unchanged)
            perturbed_captions = self._captions(matching, perturbed)
        rewards = self.corpus.cider(plain_captions + perturbed_captions, batch.indices * 2)
        plain_rewards, perturbed_rewards = rewards.reshape(2, -1)
        gain = to_device_of(perturbed, (perturbed_rewards - plain_rewards).round(9))  # so that rounding is no gain
        losses["raf"] = paper.raf_loss(matching.unchanged, perturbed, gain, self.weights.raf)

        flipped = [plain != other for plain, other in zip(plain_captions, perturbed_captions, strict=True)]
        return Terms(losses, {**watched, "flipped": to_device_of(perturbed, flipped), "improved": (gain > 0).float()})

    def _perturbed(self, batch: Batch, unchanged: Tensor) -> Tensor:
        # Most of U is near 1, where a clamp leaves only the noise that lowers it. With nothing to learn but a and b,
        # the printed model would then brighten its whole changed map.
        clamped = self.network.config.architecture != "mvam-printed"
        perturbed = []
        for maps, rng in zip(unchanged, batch.generators(1), strict=True):
            perturbation = Perturbation(self.weights.gamma, self.weights.c, seed=int(rng.integers(2**31)))
            perturbed.append(paper.perturb(maps, perturbation, clamped=clamped)[0])
        return torch.stack(perturbed)

    def _captions(self, matching: paper.Matching, unchanged: Tensor) -> list[list[int]]:
        step = stepper(self.network.decoding(self.network.pool(matching, unchanged), unchanged))
        captions = search(step, [[]] * len(unchanged), 1, self.network.rules, unchanged.device)
        return [[*caption.words, END] for caption in captions]
