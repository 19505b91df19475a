"""The architecture "mvam-printed": paper.py, with three guesses of ours. It is frozen.

The paper does not say how long its feature vectors are, where Eq. 3's a and b start, or how W1 starts.
"mvam-subtraction" is the same model without the matching, which is what the paper argues against.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.tokens import Vocabulary
from captioning.models.mvam import paper
from captioning.models.mvam.network import ChangeNetwork, MvamConfig

# Every cell gets one length, so E is this times a cosine. Otherwise the longest cell is every cell's best match.
SHARPNESS = 30.0
# U starts as sigmoid(slope × (cosine − level)). Half of a scene's cells have a match above 0.94.
FIRST_SLOPE = 20.0
FIRST_LEVEL = 0.66
# These bring the sum and the difference of the two h_d to a like size, a standard deviation of about a third.
SUM_GAIN = 300.0
DIFFERENCE_GAIN = 8.0


def at_one_length(cells: Tensor) -> Tensor:
    return (F.normalize(cells, dim=-1) * SHARPNESS**0.5).to(cells.dtype)


class ScaledMatcher(paper.Matcher):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, first_a=FIRST_SLOPE / SHARPNESS, first_b=-FIRST_SLOPE * FIRST_LEVEL)

    def forward(self, cells: Tensor, pairs: Tensor) -> paper.Matching:
        features = at_one_length(cells)[pairs]
        similarity = paper.similarity_of(features).float()  # it is bounded, so half precision can compute it
        unchanged = torch.sigmoid(self.unchanged_logits(paper.best_similarity(similarity)))
        return paper.Matching(features, paper.selection_of(similarity), unchanged)


class Fusion(nn.Module):
    """Eq. 11's W1, learned as what it does to the sum and to the difference of its two inputs. It is still any matrix.

    Eq. 10 adds the difference of the pictures' means to one h_d, and takes it from the other. That term is thirty
    times as long as what came through the map, and is mostly the camera's doing. In the sum it cancels.
    """

    gains: Tensor  # kept with the weights, which mean nothing without them

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.register_buffer("gains", torch.tensor([SUM_GAIN, DIFFERENCE_GAIN]))
        self.linear = nn.Linear(2 * channels, hidden)

    def forward(self, h_d: Tensor) -> Tensor:
        one, other = h_d.chunk(2, -1)
        of_the_sum, of_the_difference = self.gains
        fused: Tensor = self.linear(torch.cat([of_the_sum * (one + other), of_the_difference * (one - other)], -1))
        return fused


def build_printed(config: MvamConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    pool = paper.Pooling(channels, config.hidden)
    pool.fuse = Fusion(channels, config.hidden)
    return ChangeNetwork(config, vocabulary, ScaledMatcher(channels), pool)


class SamePlaceMatcher(ScaledMatcher):
    """A cell's only candidate is the cell in its own place, so Eq. 6 subtracts one picture from the other."""

    def forward(self, cells: Tensor, pairs: Tensor) -> paper.Matching:
        features = at_one_length(cells)[pairs]
        before, after = features.float().unbind(1)
        similarity = (before * after).sum(-1)[:, None].expand(-1, 2, -1)
        own_place = torch.eye(cells.shape[1], device=cells.device).expand(len(pairs), 2, -1, -1)
        return paper.Matching(features, own_place, torch.sigmoid(self.unchanged_logits(similarity)))


def build_subtraction(config: MvamConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    network = build_printed(config, channels, vocabulary)
    network.match = SamePlaceMatcher(channels)
    return network
