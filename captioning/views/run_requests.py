"""What the Errors tab may ask, about a run or in the playground."""

from pydantic import BaseModel, NonNegativeInt

from captioning.analysis.notes import Note, Notes
from captioning.analysis.slices import Filter
from captioning.views.figure_options import FigureOptions
from captioning.views.requests import SceneOrder, WithNotes

_LONGEST_SEARCH = 200  # characters


class ThingsRequest(BaseModel):
    seed: int


class SweepRequest(BaseModel):
    scene: SceneOrder
    model: str


class NewRunRequest(BaseModel):
    uploads: list[str]
    models: list[str]
    pairs: bool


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

    def filter(self, notes: Notes) -> Filter:
        facets = tuple((facet, value) for facet, value in self.facets.items() if value)
        word = self.word[:_LONGEST_SEARCH]
        return Filter(self.model, self.against, word, facets, sample=self.sample, seed=self.seed, notes=notes)


class RankRequest(RunRequest):
    filter: WantedCases = WantedCases()
    page: NonNegativeInt = 0


class ExportRequest(RankRequest):
    format: str
    ticked: list[str] = []
    look: FigureOptions = FigureOptions()


class NoteRequest(RunRequest):
    case: str
    note: Note


class ImportNotesRequest(RunRequest):
    upload: str
