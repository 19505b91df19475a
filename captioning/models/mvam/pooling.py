"""What the shipped architectures' poolings share. Both read everything through the changed map."""

from torch import Tensor, nn

from captioning.backbones.grid import GRID

HALF_PRESENT = 0.5  # the sum of C at which a change counts as half there
HALF_A_PICTURE = GRID / 2  # cells; places run from −1 to 1
PLACE_GAIN = 3  # brings a place to about the size of a feature


def softened(mass: Tensor) -> Tensor:
    """The divisor of a mean under a map. It is more than the map's sum, so that a faint map stays faint."""
    return mass + HALF_PRESENT


def presence_of(mass: Tensor) -> Tensor:
    """0 for an empty map, and near 1 for a few full cells."""
    return mass / softened(mass)


def two_layers(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, 2 * outputs), nn.GELU(), nn.Linear(2 * outputs, outputs), nn.LayerNorm(outputs)
    )
