"""What the page may ask. A request names things that the app offers; it never holds a server's path or code."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt

from captioning.core.limits import MAX_CAPTION_CHARACTERS
from captioning.core.protocol import Perturbation
from captioning.figures.options import FigureOptions
from captioning.figures.views.descriptions import FINEST_SHOWN
from captioning.runs.flips import DRAWS
from captioning.runs.notes import Notes

MOST_MODELS = 4  # in one request
_MOST_MAPS = 6

Share = Annotated[float, Field(ge=0, le=1)]
MapName = Annotated[str, Field(max_length=64)]
Side = Annotated[int, Field(ge=1, le=FINEST_SHOWN)]


class SceneRequest(BaseModel):
    seed: int = 0
    kind: str = "move"
    thing: int = 0
    turn: float = 8
    tilt: float = 0


class Subject(BaseModel):
    """One of: uploads, a scene to render, a case of a run, or an example."""

    uploads: list[str] | None = None
    scene: SceneRequest | None = None
    run: str | None = None
    case: str = ""
    example: str = ""
    swapped: bool = False


class WhatIf(BaseModel):
    """Cells are numbered row by row on the brush's `grid`, through before and then through after."""

    grid: tuple[Side, Side] | None = None  # the model's own if not given
    base: Literal["own", "true", "empty"] = "own"  # the changed map that is painted on
    paint: dict[int, Share] = {}
    hidden: list[int] = []
    concepts: dict[str, float] = {}
    caption: str | None = None
    prefix: str | None = None


class Noise(BaseModel):
    gamma: float = Perturbation.gamma
    c: float = Perturbation.c
    seed: int = 0
    draws: int = DRAWS

    def perturbation(self) -> Perturbation:
        return Perturbation(self.gamma, self.c, self.seed)


class NoRequest(BaseModel):
    """For an action that needs only its name."""


class ReadinessRequest(BaseModel):
    jobs: list[str] = []  # the names that the page gave to its unanswered requests


class StopRequest(BaseModel):
    stopped: str = Field(min_length=1)  # a job's name


class UploadRequest(BaseModel):
    upload: str


class WithNotes(BaseModel):
    notes: Notes = {}  # those in the browser; only a public host reads them


class CaseRequest(WithNotes):
    subject: Subject
    models: list[str] = []
    beam: int | None = None
    map: MapName = ""  # the map method, for the models that have a choice
    what_if: WhatIf = Field(WhatIf(), alias="whatIf")
    noise: Noise = Noise()
    pictures: bool = False  # whether the reply should hold them


class NamedMapsRequest(CaseRequest):
    model: str  # one of those that are shown
    names: list[MapName] = Field(max_length=_MOST_MAPS)


class RafRequest(CaseRequest):
    reference: str = Field("", max_length=MAX_CAPTION_CHARACTERS)  # the visitor's own, for a pair that has none
    mistake: NonNegativeInt | None = None  # in place of the subject: so far down the bundled run's wrong cases


class FigureRequest(CaseRequest):
    format: str
    is_cached: bool = Field(False, alias="isCached")  # whether the page shows an example's stored answers
    look: FigureOptions = FigureOptions()
