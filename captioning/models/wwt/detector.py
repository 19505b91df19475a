"""The multiple-instance concept detector (Fang et al., 2015): a photo has a concept if any of its cells does."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

FIRST_BIAS = -9.0  # so that 196 cells together start at T ≈ 0.02


class ConceptDetector(nn.Module):
    def __init__(self, channels: int, themes: int) -> None:
        super().__init__()
        self.score = nn.Linear(channels, themes)
        nn.init.zeros_(self.score.weight)
        nn.init.constant_(self.score.bias, FIRST_BIAS)

    def forward(self, cells: Tensor) -> Tensor:
        """Each cell's evidence, −log(1 − p): [photos, cells, themes]. In this form a noisy-OR is a sum."""
        # The bias is added in full precision: bfloat16 steps by 0.06 near −9.
        logits = F.linear(cells, self.score.weight).float() + self.score.bias
        return F.softplus(logits)


def noisy_or(total_evidence: Tensor) -> Tensor:
    """T = 1 − Π(1 − p)."""
    return -torch.expm1(-total_evidence)
