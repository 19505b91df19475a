"""M-VAM and RAF as printed (Shi et al., ECCV 2020), Eq. 1–19.

The paper's two mirrored cells (Eq. 7–8) are one axis of length 2 here: before, then after. Flipping that axis gives
each picture the other one.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from captioning.core.decoding import State, negative_log_likelihood
from captioning.core.devices import to_device
from captioning.core.protocol import Perturbation


class Matching(NamedTuple):
    features: Tensor  # f [pairs, 2, cells, width]
    selection: Tensor  # Eq. 2's softmax [pairs, 2, cells, the other picture's cells]
    unchanged: Tensor  # U [pairs, 2, cells]


def similarity_of(features: Tensor) -> Tensor:
    """E [pairs, before's cells, after's cells]."""
    before, after = features.unbind(1)
    return before @ after.transpose(1, 2)  # Eq. 1


def mirrored(scores: Tensor) -> Tensor:
    """[pairs, before's cells, after's cells] → [pairs, 2, cells, the other picture's cells]."""
    return torch.stack([scores, scores.transpose(1, 2)], 1)  # Eq. 7, 8


def selection_of(similarity: Tensor) -> Tensor:
    return mirrored(similarity).softmax(-1)  # Eq. 2's weights


def synthesize(selection: Tensor, features: Tensor) -> Tensor:
    """The other picture's features, moved back to where this picture has them."""
    return selection @ features.flip(1)  # Eq. 2


def best_similarity(similarity: Tensor) -> Tensor:
    """[pairs, 2, cells]. With a > 0, Eq. 3's largest sigmoid is that of the largest similarity."""
    of_before = similarity.max(2).values
    of_after = similarity.max(1).values
    return torch.stack([of_before, of_after], 1)


def changed_map(unchanged: Tensor) -> Tensor:
    return 1 - unchanged  # Eq. 4


class Matcher(nn.Module):
    """Which cells of each picture have a match in the other."""

    def __init__(self, width: int, first_a: float, first_b: float) -> None:
        super().__init__()
        self.width = width
        # a and b are learned as a multiple of, and a step from, their first values, so that Adam's steps suit them.
        self.first_a = first_a
        self.first_b = first_b
        self.gain = nn.Parameter(torch.zeros(()))
        self.offset = nn.Parameter(torch.zeros(()))

    def unchanged_logits(self, best: Tensor) -> Tensor:
        return self.gain.exp() * (self.first_a * best + self.first_b + self.offset)  # Eq. 3's a E + b

    def forward(self, cells: Tensor, pairs: Tensor) -> Matching:
        """`cells` is [pictures, cells, channels]; `pairs` [pairs, 2] indexes it, so a shared picture is read once."""
        features = cells[pairs]
        with torch.autocast(cells.device.type, enabled=False):
            similarity = similarity_of(features.float())
            unchanged = torch.sigmoid(self.unchanged_logits(best_similarity(similarity)))  # Eq. 3
            return Matching(features, selection_of(similarity), unchanged)


def mean_under(weights: Tensor, features: Tensor) -> Tensor:
    """The mean over the cells of features ⊙ map, as one matrix product: [pairs, 2, width]."""
    return (weights[:, :, None] @ features)[:, :, 0] / weights.shape[-1]


def mean_of_synthesized(weights: Tensor, matching: Matching) -> Tensor:
    """`mean_under(weights, synthesize(…))`. Eq. 2 is linear, so pooling its weights first saves nearly all the work."""
    sources = mean_under(weights, matching.selection)  # [pairs, 2, the other picture's cells]
    return (sources.flip(1)[:, :, None] @ matching.features)[:, :, 0].flip(1)


class Pooling(nn.Module):
    """Maps and features → the three vectors that the decoder reads: h_d, h_bb and h_ba."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.fuse: nn.Module = nn.Linear(2 * width, hidden)  # W1
        self.background = nn.Linear(width, hidden)  # Eq. 13 adds h_b to a hidden state, so it must have that size

    def forward(self, matching: Matching, unchanged: Tensor) -> Tensor:
        matching = Matching(*(part.float() for part in matching))
        changed = changed_map(unchanged)
        with torch.autocast(unchanged.device.type, enabled=False):  # half precision would round the differences away
            background = mean_of_synthesized(unchanged, matching)  # Eq. 5
            difference = mean_under(changed, matching.features) - mean_of_synthesized(changed, matching)  # Eq. 6
            whole = matching.features.mean(2)
        h_b = background + whole  # Eq. 9
        h_d = difference + whole - whole.flip(1)  # Eq. 10
        fused = self.fuse(h_d.flip(1).flatten(1))  # Eq. 11
        return torch.cat([fused[:, None], self.background(h_b)], 1)  # [pairs, 3, hidden]


class Readout(NamedTuple):
    log_probabilities: Tensor  # [pairs, captions, steps, words]
    attention: Tensor  # [pairs, captions, steps, 3]: on h_d, h_bb, h_ba


class Decoder(nn.Module):
    """The top-down sentence decoder."""

    def __init__(self, words: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, hidden)
        self.overview = nn.Linear(3 * hidden, hidden)  # W2
        self.attention_lstm = nn.LSTMCell(2 * hidden, hidden)
        self.attend = nn.Linear(hidden, 1)  # W3
        self.language_lstm = nn.LSTMCell(2 * hidden, hidden)
        self.dropout = nn.Dropout(dropout)
        self.predict = nn.Linear(hidden, words)  # W4

    def forward(self, memory: Tensor, previous: Tensor, state: State = ()) -> tuple[Readout, State]:
        """`memory` is [pairs, 3, hidden]; `previous` [pairs, captions, steps] holds the word before each step."""
        pairs, captions = previous.shape[:2]
        overview = self.overview(memory.flatten(1)).repeat_interleave(captions, 0)
        memory = memory.repeat_interleave(captions, 0)  # [pairs × captions, 3, hidden]
        words = self.embedding(previous.flatten(0, 1)).to(overview.dtype)
        if state:
            h1, c1, h2, c2 = (part.flatten(0, 1) for part in state)
        else:
            h1 = c1 = h2 = c2 = torch.zeros_like(overview)

        outputs, weights = [], []
        for word in words.unbind(1):
            h1, c1 = self.attention_lstm(torch.cat([overview, h2], -1), (h1, c1))  # Eq. 12
            attention = self.attend(torch.tanh(memory + h1[:, None])).softmax(1)  # Eq. 13
            attended = (attention * memory).sum(1)
            h2, c2 = self.language_lstm(torch.cat([attended, word], -1), (h2, c2))  # Eq. 14
            outputs.append(h2)
            weights.append(attention[..., 0])
        logits = self.predict(self.dropout(torch.stack(outputs, 1)))
        log_probabilities = logits.float().log_softmax(-1)  # Eq. 15

        def by_caption(values: Tensor) -> Tensor:
            return values.unflatten(0, (pairs, captions))

        readout = Readout(by_caption(log_probabilities), by_caption(torch.stack(weights, 1)))
        return readout, tuple(map(by_caption, (h1, c1, h2, c2)))


def cross_entropy(log_probabilities: Tensor, targets: Tensor) -> Tensor:
    """For each caption."""
    return negative_log_likelihood(log_probabilities, targets).sum(-1)  # Eq. 16


def perturb(unchanged: Tensor, perturbation: Perturbation, *, clamped: bool = True) -> tuple[Tensor, Tensor]:
    """U [2, cells] → Û, and which cells were drawn. A seed gives the same draw on every device."""
    rng = np.random.default_rng(perturbation.seed)
    drawn = to_device(rng.random(unchanged.shape) < perturbation.gamma, unchanged.device)
    noise = to_device(rng.standard_normal(unchanged.shape, np.float32), unchanged.device)
    perturbed = unchanged + drawn * perturbation.c * noise  # Eq. 17
    return perturbed.clamp(0, 1) if clamped else perturbed, drawn  # the paper has no clamp


def raf_loss(unchanged: Tensor, perturbed: Tensor, gain: Tensor, weight: float) -> Tensor:
    """For each pair, what Eq. 19 adds to the cross-entropy. `gain` is r(Ŷ) − r(Y), and `weight` is λ."""
    # Û is a constant: were it U + noise, the difference would hold no gradient.
    distance = (perturbed.detach() - unchanged).square().sum((1, 2))
    reinforcement = gain.clamp(min=0) * distance  # Eq. 18
    return weight * reinforcement  # Eq. 19
