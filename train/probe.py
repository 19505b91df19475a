"""Tells whether a network or a loss has been edited, by what it does and not by how its code reads.

A probe is the objective's loss terms and gradient sizes on one made-up batch. An edit that changes the numbers changes
the probe. A comment, a renaming or a new release of the same architecture does not.
"""

import math
from dataclasses import replace

import numpy as np
import torch

from train.batches import Batches, Corpus
from train.objectives.base import Objective
from train.settings import Schedule

Probe = dict[str, list[float]]

_GROUPS = 4
_VIEW_NOISE = 0.2  # by which the made-up pictures differ everywhere
_CHANGED_SHARE = 0.02  # of the cells, in which they differ wholly
# Other processors and thread counts round differently, and a gradient sums more roundings than a loss does.
_TOLERANCES = {"losses": 1e-4, "gradients": 2e-3}


def probe_of(objective: Objective, corpus: Corpus, schedule: Schedule) -> Probe:
    """Always on the processor in full precision. The objective is left there, with its weights as they were."""
    batch = Batches(corpus, replace(schedule, batch=_GROUPS), seed=0)(0)
    # Made up, since cached features differ in their last digits each time that they are made again.
    features = _made_up_features(*batch.features.shape)
    batch = replace(batch, features=features, pictures=batch.pictures.cpu(), targets=batch.targets.cpu())

    objective.cpu().train().zero_grad()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        losses = [term.sum() for term in objective(batch).losses.values()]
        torch.stack(losses).sum().backward()
    gradients = [weights.grad.norm() for weights in objective.parameters() if weights.grad is not None]
    objective.zero_grad()
    # Sorted, so that the order of terms and layers does not count.
    return {"losses": sorted(map(torch.Tensor.item, losses)), "gradients": sorted(map(torch.Tensor.item, gradients))}


def is_same(first: Probe, second: Probe) -> bool:
    for part, tolerance in _TOLERANCES.items():
        if len(first[part]) != len(second[part]):
            return False
        # A value that is tiny beside the largest is mostly rounding.
        largest = max((abs(value) for value in first[part] if math.isfinite(value)), default=0)
        if not np.allclose(first[part], second[part], rtol=tolerance, atol=1e-6 * largest, equal_nan=True):
            return False
    return True


def _made_up_features(pictures: int, rows: int, channels: int) -> torch.Tensor:
    rng = np.random.default_rng(0)
    scene = rng.standard_normal((rows, channels), np.float32)
    own = rng.standard_normal((pictures, rows, channels), np.float32)
    is_changed = rng.random((pictures, rows, 1)) < _CHANGED_SHARE
    return torch.from_numpy(np.where(is_changed, own, scene + _VIEW_NOISE * own))
