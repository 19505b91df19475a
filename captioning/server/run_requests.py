"""What the Errors tab may ask, about a run or in the playground."""

from typing import Literal

from pydantic import BaseModel, Field, NonNegativeInt

from captioning.figures.options import FigureOptions
from captioning.runs.notes import NoteEdit, Notes
from captioning.runs.slices import Filter
from captioning.server.requests import SceneRequest, WithNotes

_LONGEST_SEARCH = 200  # characters

# For names that do not say "before" and "after". In name order: 1a with 1b; or the first half with the second.
Pairing = Literal["neighbours", "halves"]


class ThingsRequest(BaseModel):
    seed: int


class SweepRequest(BaseModel):
    scene: SceneRequest
    model: str


class PlanRequest(BaseModel):
    uploads: list[str]
    pairs: bool
    pairing: Pairing = "neighbours"


class NewRunRequest(PlanRequest):
    models: list[str]


class RunRequest(WithNotes):
    run: str


class PredictionsRequest(RunRequest):
    uploads: list[str]


class WantedCases(BaseModel):
    model: str = ""
    against: str = ""
    word: str = ""
    facets: dict[str, str] = {}
    sample: NonNegativeInt = 0
    seed: NonNegativeInt = 0
    drawn_from: list[str] | None = Field(default=None, alias="drawnFrom")

    def filter(self, notes: Notes) -> Filter:
        facets = tuple((facet, value) for facet, value in self.facets.items() if value)
        return Filter(
            self.model,
            self.against,
            search=self.word[:_LONGEST_SEARCH],
            facets=facets,
            sample=self.sample,
            seed=self.seed,
            drawn_from=None if self.drawn_from is None else tuple(self.drawn_from),
            notes=notes,
        )


class FilterRequest(RunRequest):
    filter: WantedCases = WantedCases()


class RankRequest(FilterRequest):
    page: NonNegativeInt = 0
    around: str | None = None  # a case; if it passes the filter, its page is given instead


class ExportRequest(FilterRequest):
    format: str
    ticked: list[str] = Field([])
    look: FigureOptions = FigureOptions()


class NoteKeyRequest(RunRequest):
    case: str


class EditNotesRequest(BaseModel):
    edits: list[NoteEdit]


class ImportNotesRequest(RunRequest):
    upload: str
