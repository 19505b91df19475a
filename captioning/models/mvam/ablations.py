"""Stand-ins that take one departure from the paper back, so that its effect can be measured."""

from torch import Tensor, nn

from captioning.models.mvam.matching import Similarity


class DotSimilarity(Similarity):
    """The backbone's own features, as in the paper."""

    sharpness = 1.0
    first_b = 0.0

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.width = channels
        self.first_a = 1 / channels  # a dot product grows with the channels

    def forward(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        return cells, cells


class NoPrior(nn.Module):
    """Any cell may match any other, and every cell is in view."""

    def forward(self, similarity: Tensor, distances: Tensor) -> tuple[Tensor, Tensor]:
        pairs, cells, _ = similarity.shape
        return similarity, similarity.new_ones(pairs, 2, cells)
