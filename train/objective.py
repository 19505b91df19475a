"""What the loop asks of an objective."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from train.batches import Batch


class Terms(NamedTuple):
    """Named values, one for each example of the batch."""

    losses: dict[str, Tensor]  # already weighted; the loop adds them up
    watched: dict[str, Tensor]  # only logged


class Objective(nn.Module):
    """Holds the network that it trains, so that one forward call is all that data parallelism has to wrap."""

    def forward(self, batch: Batch) -> Terms:
        raise NotImplementedError


def working_precision(features: Tensor) -> Tensor:
    kind = features.device.type
    return features.to(torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32)


@contextmanager
def deciding(network: nn.Module) -> Iterator[None]:
    """For captions that only earn a reward: no dropout and no gradient."""
    modes = [(module, module.training) for module in network.modules()]
    network.eval()
    with torch.no_grad():
        yield
    for module, mode in modes:
        module.training = mode
    torch.clear_autocast_cache()  # or the next pass would reuse weights that were cast without a gradient
