"""Reading, editing and importing notes. A public host keeps none: there the browser does."""

import math

from fastapi import APIRouter
from pydantic import BaseModel
from typing_extensions import TypedDict

from captioning.core.errors import InputError
from captioning.core.limits import MAX_CAPTION_FILE_BYTES, MAX_NOTE_CHARACTERS
from captioning.runs.notes import Notebook, NoteEdit, Notes, merging_edits, read_notes_file
from captioning.server.queues import CurrentJob
from captioning.server.routes.runs import (
    RunRequest,
)
from captioning.server.uploads import uploaded

router = APIRouter()


class NoteKeyRequest(RunRequest):
    case: str


class NoteKey(TypedDict):
    key: str


@router.post("/note_key")
def note_key(request: NoteKeyRequest, job: CurrentJob) -> NoteKey:
    run = job.registry.run(request.run)
    return NoteKey(key=run.slices.note_keys[run.slices.number_of(request.case)])


class RunNotes(TypedDict):
    notes: Notes


@router.post("/read_notes")
def read_notes(request: RunRequest, job: CurrentJob) -> RunNotes:
    return RunNotes(notes=job.registry.notes(job.registry.run(request.run), {}))


class EditNotesRequest(BaseModel):
    edits: list[NoteEdit]


@router.post("/edit_notes")
def edit_notes(request: EditNotesRequest, job: CurrentJob) -> None:
    if job.registry.public:
        raise InputError("This host keeps no notes: they stay in your browser.")
    Notebook().edit(request.edits)


class ImportNotesRequest(RunRequest):
    upload: str


class ImportedNotes(TypedDict):
    edits: list[NoteEdit]  # for a browser that keeps its own notes to make
    total: int  # in the file
    matching: int  # about this run's cases
    kept: int  # also those about other runs' pictures


@router.post("/import_notes")
def import_notes(request: ImportNotesRequest, job: CurrentJob) -> ImportedNotes:
    """A public host keeps none, so it tells the browser which edits to make."""
    file = uploaded(request.upload)
    if file.stat().st_size > MAX_CAPTION_FILE_BYTES:
        raise InputError(f"{file.name}: more than the limit of {MAX_CAPTION_FILE_BYTES // 10**6} MB for notes.")
    run = job.registry.run(request.run)
    found = read_notes_file(file, run.note_keys, limit=MAX_NOTE_CHARACTERS if job.registry.public else math.inf)
    if job.registry.public:
        edits = merging_edits(request.notes, found.notes)
    else:
        run.notebook.merge(found.notes)
        edits = []
    return ImportedNotes(edits=edits, total=found.total, matching=found.matching, kept=len(found.notes))
