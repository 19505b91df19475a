"""Tells a data set's layout from its files, and calls its reader."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from captioning.core.errors import InputError
from captioning.core.events import notify
from captioning.core.example import Example
from captioning.data.caption_files import caption_files, holds_instances, unread_files
from captioning.data.coco import read_coco, read_karpathy
from captioning.data.flickr import TOKEN_LINE, is_official_download, read_official_download, read_tokens, with_mentions
from captioning.data.instances import with_instances
from captioning.data.manifest import example_from_json
from captioning.data.pairs import read_clevr_change, read_levir, read_spot_the_diff
from captioning.data.photo_folders import read_sidecars
from captioning.data.pictures import SUFFIXES, find_pictures, pictures_under
from captioning.data.reading import (
    JSON_SUFFIXES,
    NO_OPTIONS,
    Dataset,
    Misfit,
    ReadOptions,
    captions_in,
    expecting,
    keeping_account,
    read_json,
    read_text,
    record_choice,
    root_of,
    some_of,
)
from captioning.data.splits import split_of_file, split_of_folder, with_listed_splits
from captioning.data.tables import PARQUET_SUFFIX, WORKBOOK_SUFFIXES, json_table, read_plain, read_tables

_PHOTOS = "photos"
_GENERATED = "generated"
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_PAIR_FOLDERS = {"before", "after"}
_Read = tuple[str, list[Example]]  # the layout's name, and the examples


def open_dataset(path: Path, options: ReadOptions = NO_OPTIONS) -> Dataset:
    """Read a folder or a caption file in any layout of docs/data.md. A folder of bare photos has no captions."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    with keeping_account() as account:
        layout, examples = _read_folder(path, options) if path.is_dir() else _read_file(path, path.parent, options)
    if layout == _PHOTOS and (unread := unread_files(path, account.files)):
        notify(f"{path}: no captions were read. Passed over: {some_of(unread)}. If one holds them, name that file.")
    if not examples:
        raise InputError(f"{path}: no captions or pictures were found there.")
    if len({len(example.pictures) for example in examples}) > 1:
        raise InputError(f"{path}: some files list single photos and some pairs. Keep one kind in a folder.")
    return Dataset(path.resolve().name, layout, examples, account)


def _read_folder(folder: Path, options: ReadOptions) -> _Read:
    if (folder / "sc_images").is_dir():
        return "CLEVR-Change", read_clevr_change(folder, options)
    if files := caption_files(folder, options):
        parts = [_read_file(file, folder, options) for file in files]
        return parts[0][0], [example for _, examples in parts for example in examples]
    if is_official_download(folder):
        return "Flickr30k Entities", with_listed_splits(read_official_download(folder, options), [folder], options)

    photos = list(pictures_under(folder))
    if {photo.parent.name.lower() for photo in photos} == _PAIR_FOLDERS:
        notify(
            f"{folder}: read as single photos. To pair them, add a table with the columns before, after and caption."
        )
    captions = read_sidecars(photos, options)
    examples = [Example(photo.relative_to(folder).as_posix(), (photo,), captions.get(photo, ())) for photo in photos]
    if not captions:
        return _PHOTOS, examples
    return "a .txt beside each photo", _with_splits(examples, folder, [folder], options)


def _read_file(path: Path, opened: Path, options: ReadOptions) -> _Read:
    """`opened` is the folder that the user named, or else the file's own."""
    is_json = path.suffix.lower() in JSON_SUFFIXES
    layout, examples = _read_json_file(path, opened, options) if is_json else _read_other_file(path, opened, options)
    if layout != _GENERATED and examples and len(examples[0].pictures) == 1:
        examples = with_instances(examples, path, options)
    return layout, examples


def _read_other_file(path: Path, opened: Path, options: ReadOptions) -> _Read:
    suffix = path.suffix.lower()
    if suffix in SUFFIXES:
        raise InputError(f"{path.name}: this is one picture. Name its folder, or a file of captions.")
    if suffix in _OTHER_WORKBOOKS:
        raise InputError(f"{path.name}: this kind of workbook cannot be read. Save it as .xlsx or .csv.")
    is_text = suffix not in (PARQUET_SUFFIX, *WORKBOOK_SUFFIXES)
    if is_text and any(TOKEN_LINE.match(line) for line in read_text(path, options).split("\n", 5)[:5]):
        layout, examples = "Flickr token file", read_tokens(path, options)
    else:
        layout, examples = "table", read_plain(path, read_tables(path, options), split_of_file(path), options)
    near = _folders_near(path, opened)
    return layout, _with_splits(with_mentions(examples, near, options), root_of(path), near, options)


def _read_json_file(path: Path, opened: Path, options: ReadOptions) -> _Read:
    content = read_json(path, options)
    first = content[0] if isinstance(content, list) and content and isinstance(content[0], dict) else {}
    if holds_instances(content):
        raise InputError(f"{path.name}: it holds labelled things, not captions. Name the captions that lie beside it.")
    if isinstance(content, dict) and "annotations" in content:
        return "COCO", read_coco(path, content)
    if isinstance(content, dict) and "images" in content:
        if "levir" in path.name.lower() or any(path.parent.glob("images/*/A")):
            return "LEVIR-CC", read_levir(path, content)
        return "Karpathy", read_karpathy(path, content)
    if "img_id" in first and "sentences" in first:
        return "Spot-the-Diff", read_spot_the_diff(path, content)
    if "pictures" in first:
        return _GENERATED, _read_generated(path, content)

    if isinstance(content, dict):
        layout, examples = "id → captions", _read_captions_by_name(path, content)
    else:
        layout, examples = "JSON lines", read_plain(path, [json_table(content, path)], split_of_file(path), options)
    return layout, _with_splits(examples, root_of(path), _folders_near(path, opened), options)


def _read_generated(path: Path, content: list[dict[str, Any]]) -> list[Example]:
    with expecting(_GENERATED, path):
        for fields in content:
            if not all(isinstance(fields.get(name, []), list) for name in ("pictures", "captions")):
                raise Misfit("pictures and captions must be lists")
        return [example_from_json(fields, path.parent) for fields in content]


def _read_captions_by_name(path: Path, content: dict[str, object]) -> list[Example]:
    pictures = find_pictures(content, path)
    with expecting("id → captions", path):
        for key, texts in content.items():
            # One caption by itself is taken only for a picture, or any file of settings would read as captions.
            if not isinstance(texts, list) and Path(key).suffix.lower() not in SUFFIXES:
                raise Misfit(f"{key} should hold a list of captions")
        return [Example(key, (pictures[key],), tuple(captions_in(texts))) for key, texts in content.items()]


def _folders_near(file: Path, opened: Path) -> list[Path]:
    """Where Flickr's split lists and boxes may have been unpacked."""
    folders = dict.fromkeys([file.parent, root_of(file), opened])
    return [*folders, *(inner for folder in folders for inner in sorted(folder.glob("*[eE]ntities*/")))]


def _with_splits(examples: Sequence[Example], root: Path, near: Sequence[Path], options: ReadOptions) -> list[Example]:
    """Where the captions name none, lists beside them may, or else the pictures' folders."""
    if any(example.split for example in examples):
        return list(examples)
    listed = with_listed_splits(examples, near, options)
    if any(example.split for example in listed):
        return listed
    splits = [split_of_folder(example.pictures[0], root) for example in examples]
    if len(set(splits) - {""}) < 2:
        return listed
    record_choice("The splits are named by the pictures' folders.")
    return [replace(example, split=split) for example, split in zip(examples, splits, strict=True)]
