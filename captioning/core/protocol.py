"""What a model is to the rest of Caption Lens: it has `info`, and `run` answers queries with explanations."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from captioning.core.errors import InputError
from captioning.core.events import Progress
from captioning.core.explanation import Explanation
from captioning.core.grid import Array
from captioning.core.limits import MAX_NOISE
from captioning.core.pictures import Picture
from captioning.core.tokens import tokenize

# The fields of a query that a model may accept, each with what the model can then do.
ABILITIES = {
    "beam": "search with a beam",
    "caption": "be given a whole caption",
    "prefix": "be given the start of its caption",
    "changed": "be given a changed map",
    "perturb": "have noise added to its map",
    "concepts": "have its concepts switched",
    "hidden": "have cells hidden from it",
}
KINDS_OF_INPUT = {1: "single photos", 2: "pairs of pictures"}


@dataclass(frozen=True)
class ModelInfo:
    name: str
    _: KW_ONLY
    pictures: int  # 1 for a photo, 2 for before and after
    fingerprint: str  # changes whenever the answers would, so that a run never mixes two versions
    weights_checksum: str = field(default="", repr=False)  # of our checkpoints: the SHA-256 of the weights alone
    accepts: Collection[str] = ()  # from ABILITIES
    beam: int = 1  # where the caller names none
    also_pairs: bool = field(default=False, repr=False)  # a model of photos that reads before and after too
    maps: Sequence[str] = field(default=(), repr=False)  # its map methods, if it has a choice; first the default
    is_slow: bool = field(default=False, repr=False)  # the app then gives it a queue of its own
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)  # such as its prompt; a run records them
    concepts: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)  # name → its words
    trained_on: Collection[str] = field(default=(), repr=False)  # of our checkpoints: see data/trained_on.py

    def __post_init__(self) -> None:
        if self.pictures not in KINDS_OF_INPUT:
            raise InputError(f"{self.name}: a model reads 1 or 2 pictures, not {self.pictures!r}.")
        accepts = frozenset([self.accepts] if isinstance(self.accepts, str) else self.accepts)
        if unknown := sorted(accepts - set(ABILITIES)):
            raise InputError(f"{self.name}: a model cannot accept {unknown[0]!r}. Choose from: {', '.join(ABILITIES)}.")
        object.__setattr__(self, "accepts", accepts)
        object.__setattr__(self, "maps", (self.maps,) if isinstance(self.maps, str) else tuple(self.maps))

    def reads(self, pictures: int) -> bool:
        return pictures == self.pictures or (pictures == 2 and self.also_pairs)


@dataclass(frozen=True)
class Perturbation:
    """Draw each cell with probability `gamma`, and add noise of deviation `c`. The defaults are RAF's in the paper."""

    gamma: float = 0.025
    c: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        if not (isinstance(self.gamma, Real) and 0 <= self.gamma <= 1):
            raise InputError(f"gamma is a share of the cells, from 0 to 1, not {self.gamma!r}.")
        if not (isinstance(self.c, Real) and 0 <= self.c <= MAX_NOISE):
            raise InputError(f"c is a standard deviation, from 0 to {MAX_NOISE:g}, not {self.c!r}.")
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise InputError(f"seed is a whole number, 0 or more, not {self.seed!r}.")


@dataclass(frozen=True, eq=False)
class Query:
    """One question to a model. A model is only ever sent the edits that it accepts."""

    pictures: tuple[Picture, ...]
    _: KW_ONLY
    beam: int = 0  # 0 asks for the model's own, which is filled in before the model sees the query
    caption: tuple[str, ...] = ()  # the words to say, and no more
    prefix: tuple[str, ...] = ()  # the words to start with
    changed: Array | None = None  # [2, rows, columns], in place of the model's own changed maps
    perturb: Perturbation | None = None  # noise on those maps
    concepts: Mapping[str, float] = field(default_factory=dict)  # in place of the detector's values
    hidden: NDArray[np.bool_] | None = None  # cells that must not be used: [rows, columns], or two such for a pair
    map: str = ""  # which of `info.maps` to give; empty for the default
    needs_map: bool = True  # false where only words and probabilities are read, so a costly map can be left out
    progress: Progress = field(default_factory=Progress)  # for a slow model to write to
    typed: str = ""  # the forced words as the caller wrote them; read it through `forced_text`

    @property
    def forced(self) -> tuple[str, ...]:
        return self.caption or self.prefix

    @property
    def forced_text(self) -> str:
        """The forced words with their capitals and punctuation, for a model that tells those apart."""
        return self.typed if tuple(tokenize(self.typed)) == self.forced else " ".join(self.forced)

    def needs(self) -> list[str]:
        """The abilities without which a model cannot answer it."""
        used = {
            "beam": self.beam > 1,
            "caption": bool(self.caption),
            "prefix": bool(self.prefix),
            "changed": self.changed is not None,
            "perturb": self.perturb is not None,
            "concepts": bool(self.concepts),
            "hidden": self.hidden is not None,
        }
        return [ability for ability, is_used in used.items() if is_used]


@runtime_checkable
class Model(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    def run(self, queries: Sequence[Query]) -> Iterable[Explanation]:
        """An explanation for each query, in order. It may be called from two threads at once."""
        ...
