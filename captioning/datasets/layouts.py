"""Tells a data set's layout from its files, and calls its reader."""

from pathlib import Path

from captioning.core.errors import InputError
from captioning.datasets.clevr_change import read_clevr_change
from captioning.datasets.coco import read_coco, read_karpathy
from captioning.datasets.example import Dataset, Example, split_in
from captioning.datasets.flickr import TOKEN_LINE, read_tokens, with_flickr_extras
from captioning.datasets.manifest import read_manifest
from captioning.datasets.pictures import pictures_under
from captioning.datasets.plain import read_plain
from captioning.datasets.real_pairs import read_levir, read_spot_the_diff
from captioning.datasets.text import clean, expecting, read_json, read_text

# The first group with a match gives a folder's caption files.
_PATTERNS = (
    ("LevirCCcaptions.json",),
    ("dataset_*.json",),
    ("metadata.jsonl", "metadata.csv", "*/metadata.jsonl", "*/metadata.csv"),
    ("*.token.txt", "*.token", "*_text/*.token.txt"),
    ("captions_*.json", "annotations/captions_*.json"),
    ("annotations/train.json", "annotations/val.json", "annotations/test.json"),
    ("captions.txt", "results.csv", "*_images/results.csv"),
    ("*.csv", "*.tsv", "*.jsonl", "*.json", "*.CSV"),
)


def open_dataset(path: Path) -> Dataset:
    """Read a folder or a caption file in any layout of docs/data.md. A folder of bare photos has no captions."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if (path / "sc_images").is_dir():
        layout, examples = "CLEVR-Change", read_clevr_change(path)
    elif files := [path] if path.is_file() else _caption_files(path):
        parts = [_read_file(file) for file in files]
        layout, examples = parts[0][0], [example for _, part in parts for example in part]
    else:
        layout = "photos"
        examples = [Example(photo.relative_to(path).as_posix(), (photo,)) for photo in pictures_under(path)]
    if not examples:
        raise InputError(f"{path}: no captions or pictures were found there.")
    if len({len(example.pictures) for example in examples}) > 1:
        raise InputError(f"{path}: some files list single photos and some pairs. Keep one kind in a folder.")
    return Dataset(path.resolve().name, layout, examples)


def _caption_files(folder: Path) -> list[Path]:
    for patterns in _PATTERNS:
        found = {file for pattern in patterns for file in folder.glob(pattern)}
        files = sorted(file for file in found if not file.name.startswith((".", "~", "instances_")))
        if len(files) > 1 and not all(_split_of(file) for file in files):
            names = ", ".join(str(file.relative_to(folder)) for file in files)
            raise InputError(f"{folder}: several files could hold the captions ({names}). Name the one you mean.")
        if files:
            return files
    return []


def _split_of(file: Path) -> str:
    return split_in(file.parent.name if file.stem == "metadata" else file.stem)


def _read_file(path: Path) -> tuple[str, list[Example]]:
    if path.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        if any(TOKEN_LINE.match(line) for line in read_text(path).split("\n", 5)[:5]):
            return "Flickr token file", with_flickr_extras(read_tokens(path), path.parent)
        return "table", with_flickr_extras(read_plain(path, _split_of(path)), path.parent)
    content = read_json(path)
    if isinstance(content, dict):
        if "annotations" in content:
            return "COCO", read_coco(path, content)
        if "images" not in content:
            with expecting("id → captions", path):
                return "id → captions", [_bare(path, key, texts) for key, texts in content.items()]
        if "levir" in path.name.lower() or any(path.parent.glob("images/*/A")):
            return "LEVIR-CC", read_levir(path, content)
        return "Karpathy", read_karpathy(path, content)
    first = content[0] if isinstance(content, list) and content and isinstance(content[0], dict) else {}
    if "img_id" in first:
        return "Spot-the-Diff", read_spot_the_diff(path, content)
    if "pictures" in first:
        with expecting("generated", path):
            return "generated", read_manifest(path)
    return "JSON lines", read_plain(path, _split_of(path))


def _bare(path: Path, key: str, texts: object) -> Example:
    if not isinstance(texts, list):
        raise TypeError(f"{key} should hold a list of captions")
    return Example(key, (path.parent / key,), tuple(map(clean, texts)))
