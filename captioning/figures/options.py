"""What a user may choose about a figure. Importing this does not import Matplotlib."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError, field_validator
from pydantic_core import PydanticCustomError

from captioning.core.errors import InputError, cause_of
from captioning.core.shipped import title_of

MAX_CASES = 8
_MOST_COLUMNS = 80  # or rows

View = Literal["changed", "unchanged", "perturbed", "difference", "matches", "overview"]
Style = Literal["spotlight", "heat", "cells", "off"]
Count = Annotated[int, Field(ge=1, le=_MOST_COLUMNS)]


class FigureOptions(BaseModel):
    """`columns` and `rows` arrange the cases. In a figure of one photo they arrange its tiles."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    view: View = "changed"  # "overview" is of a photo, and the others are of a pair
    style: Style = "heat"
    pin: NonNegativeInt | str | None = None  # a word or its position: shows its own map, or its clause's cells
    pin_model: str | None = None  # the name of the model whose word that is; None means each that has it
    opacity: Annotated[float, Field(ge=0, le=1)] = 0.6
    smooth: bool = True  # False makes "cells" of the style "heat"
    boxes: bool = False  # the true ones, where known
    width: Literal["one", "two"] = "two"  # in columns of a paper
    columns: Count | None = None  # None is automatic
    rows: Count | None = None
    words: Literal["all"] | tuple[str, ...] | None = None  # which get a tile; None means the content words
    ids: bool = False  # label each case with its id
    truth: bool = True  # the first reference, if there is one, and right and wrong words in colour
    habit: bool = False  # shade each word by how much of its probability is left without the picture
    whole: bool = False  # all of a long caption, and not only its sentences with a wrong word
    names: dict[str, str] = {}  # to show, by the models' own

    def title_of(self, model: str) -> str:
        return self.names.get(model, "").strip() or title_of(model)

    @property
    def drawn_style(self) -> Style:
        return "cells" if self.style == "heat" and not self.smooth else self.style

    @field_validator("words", mode="before")
    @classmethod
    def _all_or_a_list(cls, words: object) -> object:
        """With one message, where pydantic would give one for each kind that `words` may be."""
        is_list = isinstance(words, list | tuple | set) and all(isinstance(word, str) for word in words)
        if is_list or words is None or words == "all":
            return words
        raise PydanticCustomError("words", "Input should be 'all' or a list of words")


def checked_figure_options(**options: Any) -> FigureOptions:
    """As `FigureOptions`, but a bad option raises an InputError."""
    if unknown := sorted(options.keys() - FigureOptions.model_fields.keys()):
        raise InputError(f"A figure has no option {unknown[0]!r}. It has: {', '.join(FigureOptions.model_fields)}.")
    try:
        return FigureOptions(**options)
    except ValidationError as error:
        raise InputError(f"Figure option {cause_of(error)}.") from None
