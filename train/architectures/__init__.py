"""Each kind of model says how its network is built and which stages train it. The trainer asks nothing else."""

from train.architectures.base import Architecture
from train.architectures.mvam import Mvam
from train.architectures.wwt import Wwt

ARCHITECTURES: dict[str, Architecture] = {"mvam": Mvam(), "wwt": Wwt()}  # by a recipe's `model`
