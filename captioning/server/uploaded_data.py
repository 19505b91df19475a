"""Sorts a visitor's files into pictures, references and predictions. No file but these is ever read."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from captioning.core.errors import InputError
from captioning.core.events import Notify, notify
from captioning.core.example import Example
from captioning.core.limits import MAX_CAPTION_FILE_BYTES, MAX_UPLOAD_FILES, MAX_UPLOADED_MAP_VALUES
from captioning.data.caption_files import Content, content_of
from captioning.data.layouts import open_dataset
from captioning.data.photo_folders import read_sidecars, sidecar_of
from captioning.data.predictions import Predictions
from captioning.data.reading import Reading
from captioning.data.selection import with_unique_ids, without_empty_captions
from captioning.server.pairing import Pairing, paired

_TEXT = (".csv", ".tsv", ".txt", ".token", ".json", ".jsonl")
_TABLES = (".csv", ".tsv", ".jsonl")
_ARRAY = ".npy"
_PACKED = (".parquet", ".xlsx", ".xls", ".ods")  # a small one can unpack to gigabytes


def predictions_among(
    files: Sequence[Path], notify: Notify = notify, *, are_all: bool = False
) -> dict[str, Predictions]:
    """Each goes by its file's name without the ending, as on the command line.

    If they `are_all` predictions, a table need not show that by its content.
    """
    arrays = {file.name: file for file in files if file.suffix.lower() == _ARRAY}

    def locate(written: str) -> Path:
        name = PureWindowsPath(written).name  # uploads have no folders; this splits at either kind of slash
        if name not in arrays:
            raise InputError(f"it names {name[:80]}, which is not among the uploads.")
        return arrays[name]

    found = [
        file
        for file in _texts(files)
        if content_of(file) is Content.PREDICTIONS or (are_all and file.suffix.lower() in _TABLES)
    ]
    uses = Counter(file.stem for file in found)
    predictions = {}
    for file in found:
        name = file.stem if uses[file.stem] == 1 else file.name
        predictions[name] = Predictions(file, locate=locate, most_values=MAX_UPLOADED_MAP_VALUES, notify=notify)
    return predictions


def examples_among(
    files: Sequence[Path], pictures_each: int, pairing: Pairing, notify: Notify = notify
) -> list[Example]:
    """Those that a file of references lists, and then the other pictures, alone or paired by their names."""
    if packed := [file for file in files if file.suffix.lower() in _PACKED]:
        raise InputError(f"{packed[0].name}: save it as CSV for this page, or use `python -m captioning analyze`.")
    pictures = [file for file in files if file.suffix.lower() not in (*_TEXT, _ARRAY)]
    texts = _texts(files)
    sidecars = {sidecar_of(picture) for picture in pictures} if pictures_each == 1 else set()
    examples = _listed([file for file in texts if file not in sidecars], pictures, pictures_each, notify)
    beside = read_sidecars(pictures, Reading(notify=notify)) if any(sidecars) else {}
    rest = [file for file in pictures if not any(file in example.pictures for example in examples)]
    groups: Sequence[tuple[Path, ...]] = paired(rest, pairing) if pictures_each == 2 else [(file,) for file in rest]
    for group in groups:
        examples.append(Example(" → ".join(file.name for file in group), group, beside.get(group[0], ())))
    if not examples:
        raise InputError("None of these files is a picture.")
    return with_unique_ids([without_empty_captions(example) for example in examples])


def _listed(texts: Sequence[Path], pictures: Sequence[Path], pictures_each: int, notify: Notify) -> list[Example]:
    contents = {file: content_of(file) for file in texts}
    references = [file for file in texts if contents[file] is Content.OTHER]
    if not references:
        if labels := [file for file in texts if contents[file] is Content.INSTANCES]:
            raise InputError(f"{labels[0].name}: it holds labelled things. Upload the captions with it.")
        return []
    if len(references) > 1:
        raise InputError(f"Both {references[0].name} and {references[1].name} could hold the references. Upload one.")
    (file,) = references
    # A caption file may name any path; only rows whose pictures came with it are kept.
    listed, uploaded = open_dataset(file, notify=notify).examples, set(pictures)
    examples = [example for example in listed if set(example.pictures) <= uploaded]
    if not examples:
        raise InputError(f"{file.name}: it names none of the uploaded pictures.")
    if len(examples[0].pictures) != pictures_each:
        kind = "single photos" if pictures_each == 2 else "pairs"
        raise InputError(f"{file.name} lists {kind}. Choose that kind of run.")
    kept = examples[:MAX_UPLOAD_FILES]
    if len(kept) < len(listed):
        is_at_the_limit = len(kept) < len(examples)
        why = "That is the limit here." if is_at_the_limit else "The others' pictures were not uploaded."
        notify(f"{file.name}: {len(kept)} of its {len(listed)} cases are run. {why}")
    return kept


def _texts(files: Sequence[Path]) -> list[Path]:
    texts = [file for file in files if file.suffix.lower() in _TEXT]
    if large := [file for file in texts if file.stat().st_size > MAX_CAPTION_FILE_BYTES]:
        raise InputError(f"{large[0].name}: more than the limit of {MAX_CAPTION_FILE_BYTES // 10**6} MB for captions.")
    return texts
