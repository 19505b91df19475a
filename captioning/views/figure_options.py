"""What a user may choose about a figure. Importing this does not import Matplotlib."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import PydanticCustomError

from captioning.core.errors import InputError, cause_of
from captioning.core.limits import MAX_CAPTION_WORDS

MAX_CASES = 8

View = Literal["changed", "unchanged", "perturbed", "difference"]
Count = Annotated[int, Field(ge=1, le=MAX_CAPTION_WORDS)]


class FigureOptions(BaseModel):
    """`columns` and `rows` arrange the cases. In a figure of one photo they arrange its tiles."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    view: View = "changed"  # which map of a pair
    opacity: Annotated[float, Field(ge=0, le=1)] = 0.6
    smooth: bool = True  # or else bare cells
    spotlight: bool = False  # dim the picture where the map is low and ring the rest, in place of colours
    boxes: bool = False  # the true ones, where known
    width: Literal["one", "two"] = "two"  # in columns of a paper
    columns: Count | None = None  # None is automatic
    rows: Count | None = None
    words: Literal["all"] | tuple[str, ...] | None = None  # which get a tile; None means the content words
    ids: bool = False  # label each case with its id
    truth: bool = True  # the first reference, if there is one, and right and wrong words in colour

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
