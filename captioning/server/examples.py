"""The bundled examples, and the answers that stand in for the models' while a backbone is not yet there."""

import json
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from captioning.core.captioner import Captioner
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.pictures import Picture
from captioning.core.storage import ASSETS, replacing
from captioning.data.manifest import example_from_json
from captioning.runs.schema import packed, unpacked

_FOLDER = ASSETS / "examples"
ANSWERS = ASSETS / "example-answers.zip"  # an entry is example/model/checksums; the default model comes first
_FORMAT = b"format 1"


@dataclass(frozen=True)
class CreditedExample:
    title: str
    credit: str
    example: Example


@cache
def bundled_examples() -> dict[str, CreditedExample]:
    entries = json.loads((_FOLDER / "examples.json").read_bytes())
    credited = [CreditedExample(e["title"], e["credit"], example_from_json(e["example"], _FOLDER)) for e in entries]
    return {each.example.id: each for each in credited}


def stored_models(example_id: str) -> list[str]:
    """The names of the models that suit an example, the default first."""
    entries = (entry.split("/") for entry in _stored())
    return [model for example, model, _ in entries if example == example_id]


def stored_answer(example_id: str, model: Captioner) -> Explanation | None:
    """None unless these very weights gave it, for these very pictures."""
    record = _stored().get(_entry(example_id, model))
    return unpacked(record, list(model.info.concepts)) if record else None


def store_answers(answers: Iterable[tuple[str, Captioner, Explanation]]) -> None:
    with replacing(ANSWERS) as scratch, zipfile.ZipFile(scratch, "w") as file:
        file.comment = _FORMAT
        for example_id, model, explanation in answers:
            undated = zipfile.ZipInfo(_entry(example_id, model))
            file.writestr(undated, packed(explanation, list(model.info.concepts)))


@cache
def _stored() -> dict[str, bytes]:
    """Nothing, if the file is missing or of another format: the page then waits for the models."""
    try:
        with zipfile.ZipFile(ANSWERS) as file:
            return {entry: file.read(entry) for entry in file.namelist()} if file.comment == _FORMAT else {}
    except (OSError, zipfile.BadZipFile):
        return {}


def _entry(example_id: str, model: Captioner) -> str:
    pictures = [Picture.of(path).key() for path in bundled_examples()[example_id].example.pictures]
    return f"{example_id}/{model.name}/{'-'.join([model.info.fingerprint, *pictures])}"
