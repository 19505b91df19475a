"""Puts many questions to a model, in batches."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from more_itertools import chunked

from captioning.core.captioner import Captioner
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.pictures import Picture
from captioning.core.protocol import Query

BATCH = 24


def query_about(pictures: Iterable[Path | Picture], **edits: Any) -> Query:
    return Query(tuple(map(Picture.of, pictures)), **edits)


def beam_of(model: Captioner, wanted: int | None) -> int:
    """One beam is named for all the models of a command. Those that cannot search keep their own."""
    return wanted if wanted and model.accepts("beam") else model.info.beam


def ask_all(model: Captioner, queries: Iterable[Query], batch: int = BATCH) -> Iterator[Explanation]:
    for some in chunked(queries, batch):
        yield from model.run(some)


def explain_examples(model: Captioner, examples: Iterable[Example], beam: int | None = None) -> Iterator[Explanation]:
    return ask_all(model, (query_about(example.pictures, beam=beam_of(model, beam)) for example in examples))
