"""RAF's random nudge to the unchanged map (Eq. 17)."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from captioning.core.errors import InputError
from captioning.core.grid import CELLS


@dataclass(frozen=True)
class Perturbation:
    """Draw each cell with probability `gamma`, and add noise of deviation `c`. The defaults are the paper's."""

    gamma: float = 0.025
    c: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.gamma <= 1:
            raise InputError(f"gamma is a share of the cells, from 0 to 1, not {self.gamma}.")
        if not (math.isfinite(self.c) and self.c >= 0):
            raise InputError(f"c is a standard deviation, 0 or more, not {self.c}.")
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise InputError(f"seed is a whole number, 0 or more, not {self.seed}.")


def perturbed(unchanged: Tensor, perturbation: Perturbation) -> tuple[Tensor, Tensor]:
    """U [2, cells] → Û, and which cells were drawn. A seed gives the same draw on every device."""
    rng = np.random.default_rng(perturbation.seed)
    drawn = torch.from_numpy(rng.random((2, CELLS)) < perturbation.gamma).to(unchanged.device)
    noise = torch.from_numpy(rng.standard_normal((2, CELLS), np.float32)).to(unchanged.device)
    return (unchanged + drawn * perturbation.c * noise).clamp(0, 1), drawn  # Eq. 17
