"""The one record of what a model said and why. Page, figure, arrays, report and JSON are all drawn from it."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from captioning.core.example import Example
from captioning.core.grid import Array, Grid, grid_of
from captioning.core.pictures import Picture
from captioning.core.verdict import Assessment, Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DERIVED = "Derived from the model"  # a figure prints a `map_method` that starts so
AROUND_THE_MAP = "much of a change also reaches the caption around this map."  # and the end of one that ends so
_UNKNOWN_METHOD = "As the model gave it."
_NOT_STORED = ("named_maps", "pictures", "example", "assessment")


def derived_by(name: str, how: str) -> str:
    """A `map_method`, from which a legend can read the method's name."""
    return f"{DERIVED} by {name}: {how}."


class Rival(NamedTuple):
    word: str
    probability: float


class BackOff(NamedTuple):
    """A vague word that stands where the model's likeliest name was too doubtful."""

    position: int  # of the vague word
    first_choice: str
    probability: float  # of the first choice


@dataclass(frozen=True, eq=False, repr=False)
class Map:
    values: Array  # [words, rows, columns] for a photo, [2, rows, columns] for a pair
    scale: Literal["probability", "attention", "difference"]  # 0 to 1; sums to 1 over the cells; −1 to 1
    method: str  # how it was made

    def __repr__(self) -> str:
        return f"<Map {list(self.values.shape)}, {self.scale}: {self.method}>"


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Frozen, with read-only arrays. What a model does not give is None."""

    model: str
    words: tuple[str, ...]
    probabilities: Array | None = None  # [words]: of each word, given those before it
    rivals: tuple[tuple[Rival, ...], ...] = ()  # for each word, the likeliest others; "<end>" means stopping there
    cut_off: bool = False  # the caption reached the length limit without ending
    notices: tuple[str, ...] = ()
    _: KW_ONLY
    prior: Array | None = None  # [words]: the same probabilities without the picture; see core/prior.py
    # Of a pair: before, then after. These are the maps that the caption was read from.
    changed: Array | None = None  # [2, rows, columns], 0–1
    unchanged: Array | None = None  # 1 − changed
    matches: NDArray[np.int64] | None = None  # [2, rows, columns, 2]: each cell's best match, as row and column
    drawn: NDArray[np.bool_] | None = None  # [2, rows, columns]: the cells that a perturbation drew
    attention: Array | None = None  # [words, 3]: on the change, on its context before, on that after
    blobs: NDArray[np.bool_] | None = None  # [words, 2, rows, columns]: the cells of the change that a word tells of
    unperturbed: Array | None = None  # `changed` as it was before a perturbation
    # Of a photo.
    spatial: Array | None = None  # [words, rows, columns]; each map sums to 1
    concepts: Array | None = None  # [words, concepts]; each row sums to 1
    detected: Array | None = None  # [concepts], 0–1
    concept_names: tuple[str, ...] | None = None
    pull: Array | None = None  # [words, concepts]: what was left of `detected` at each word, as said concepts fade
    open_words: tuple[int, ...] | None = None  # the positions of open nouns, which no dictionary need know as things
    # Where the answer came from.
    map_method: str = ""  # a sentence on how `changed` or `spatial` was made
    edits: tuple[str, ...] = ()  # a sentence for each thing forced, painted, hidden or perturbed
    hidden: NDArray[np.bool_] | None = None  # the cells that were hidden, as the query had them
    painted: NDArray[np.bool_] | None = None  # [2, rows, columns]: the cells of `changed` that a brush set
    back_offs: tuple[BackOff, ...] = ()
    raw: str | None = None  # all that the model wrote, where that is more than the answer
    taken_off: tuple[str, ...] | None = None  # what was no part of the answer, such as "reasoning"
    # These four are not part of `to_dict`, nor of a stored run.
    named_maps: Mapping[str, Map] = field(default_factory=dict)  # those asked for by name; read them through `maps`
    pictures: tuple[Picture, ...] = ()  # what it is drawn on
    example: Example | None = None  # the truth, for a case of a run
    assessment: Assessment | None = None  # against that truth

    def __post_init__(self) -> None:
        if self.unchanged is None and isinstance(self.changed, np.ndarray):
            object.__setattr__(self, "unchanged", 1 - self.changed)
        for name, array in self.arrays().items():
            if array.flags.writeable:  # its maker may still write to it
                frozen = array.copy()
                frozen.flags.writeable = False
                object.__setattr__(self, name, frozen)

    @property
    def caption(self) -> str:
        return " ".join(self.words)

    @property
    def verdict(self) -> Verdict | None:
        """For a case of a run: as it was stored and overruled."""
        return self.assessment.verdict if self.assessment else None

    @property
    def grid(self) -> Grid | None:
        values = self.spatial if self.changed is None else self.changed
        return None if values is None else grid_of(values)

    @property
    def maps(self) -> dict[str, Map]:
        """Every map that can be drawn, by name. The first is the one that explains the caption."""
        method = self.map_method or _UNKNOWN_METHOD
        maps = {}
        if self.spatial is not None:
            maps["spatial"] = Map(self.spatial, "attention", method)
        if self.changed is not None:
            maps["changed"] = Map(self.changed, "probability", method)
        if self.unchanged is not None:
            maps["unchanged"] = Map(self.unchanged, "probability", "One minus the changed map.")
        if self.changed is not None and self.unperturbed is not None:
            maps["unperturbed"] = Map(self.unperturbed, "probability", "The changed map before the noise.")
            maps["difference"] = Map(self.changed - self.unperturbed, "difference", "What the noise added to it.")
        return maps | dict(self.named_maps)

    def remarks(self, *, with_edits: bool = True) -> list[str]:
        """The sentences that must stand beside the caption wherever it is shown."""
        remarks = ["What if: " + " ".join(self.edits)] if self.edits and with_edits else []
        for position, first_choice, probability in self.back_offs:
            vague = self.words[position]
            remarks.append(f"“{vague}” stands for the model's first choice, “{first_choice}” ({probability:.0%}).")
        return [*remarks, *self.notices]

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def values(self) -> dict[str, Any]:
        """The fields that the model gave and that say where the answer came from."""
        names = [entry.name for entry in fields(self) if entry.name not in _NOT_STORED]
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def to_dict(self) -> dict[str, Any]:
        """The caption and the fields, as plain lists and numbers for JSON."""
        return {"caption": self.caption, **{name: _plain(value) for name, value in self.values().items()}}

    def figure(self, **options: Any) -> "Figure":
        """The caption and its maps on the pictures, as a Matplotlib figure. docs/figures.md lists the options."""
        from captioning.figures.notebook import figure_of  # Matplotlib is slow to import

        return figure_of(self, **options)

    def _repr_html_(self) -> str:
        from captioning.figures.notebook import viewer_of

        return viewer_of(self)

    def __repr__(self) -> str:
        parts = [f"{self.model} said {self.caption!r}"]
        if self.grid:
            parts.append("maps on {}×{}".format(*self.grid))
        for name, sentences in (("edits", self.edits), ("notices", self.notices)):
            if sentences:
                parts.append(f"{name}: {len(sentences)}")
        return f"<{type(self).__name__}: {'; '.join(parts)}>"


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return (value.astype(float).round(6) if value.dtype.kind == "f" else value).tolist()
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return round(value, 6) if isinstance(value, float) else value


# In these two, `field()` takes a default away: our models always give that field.


@dataclass(frozen=True, eq=False, repr=False)
class ChangeExplanation(Explanation):
    """M-VAM's record, with maps on 14×14."""

    probabilities: Array = field()
    rivals: tuple[tuple[Rival, ...], ...] = field()
    cut_off: bool = field()
    notices: tuple[str, ...] = field()
    changed: Array = field()
    unchanged: Array = field()
    matches: NDArray[np.int64] = field()
    drawn: NDArray[np.bool_] = field()
    attention: Array = field()


@dataclass(frozen=True, eq=False, repr=False)
class ThemeExplanation(Explanation):
    """WWT's record, with maps on 14×14."""

    probabilities: Array = field()
    rivals: tuple[tuple[Rival, ...], ...] = field()
    cut_off: bool = field()
    notices: tuple[str, ...] = field()
    spatial: Array = field()
    concepts: Array = field()
    detected: Array = field()
    concept_names: tuple[str, ...] = field()
