"""A checkpoint is a folder: `checkpoint.json`, and the half-precision safetensors file that it names."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
from pydantic import TypeAdapter
from torch import Tensor

from captioning.core.errors import InputError, cause_of
from captioning.core.storage import ASSETS, check_format, replacing

FORMAT = 1
METADATA = "checkpoint.json"
SHIPPED = ASSETS / "checkpoints"
CheckpointSource = str | os.PathLike[str]


@dataclass(frozen=True)
class Metadata:
    model: str  # "mvam" or "wwt"
    config: dict[str, Any]
    backbone: str
    vocabulary: list[str]
    themes: dict[str, list[str]] = field(default_factory=dict)
    data: list[str] = field(default_factory=list)
    supervision: str = ""
    seed: int = 0
    command: str = ""
    training: dict[str, Any] = field(default_factory=dict)  # every setting of the run
    scores: dict[str, Any] = field(default_factory=dict)

    @property
    def trained_on(self) -> frozenset[str]:
        """Short checksums of the training pictures, where they were recorded."""
        return frozenset(self.training.get("pictures", "").split())


_METADATA = TypeAdapter(Metadata)


@dataclass(frozen=True)
class Checkpoint:
    name: str
    metadata: Metadata
    tensors: dict[str, Tensor]  # "network.*", and where present "reduction.*" and "guard.*"
    source: str = ""  # the shipped name or the folder that it was loaded from
    digest: str = ""  # SHA-256 of its weights file

    def part(self, prefix: str) -> dict[str, Tensor]:
        prefix += "."
        return {name.removeprefix(prefix): t.float() for name, t in self.tensors.items() if name.startswith(prefix)}


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{METADATA}"))


def find_checkpoint(source: CheckpointSource) -> Path:
    """A shipped name wins over a folder of that name; write ./name for the folder."""
    shipped = shipped_names()
    if isinstance(source, str) and source in shipped:
        return SHIPPED / source
    folder = Path(source).expanduser()
    folder = folder.parent if folder.is_file() else folder
    if not (folder / METADATA).is_file():
        raise InputError(f"{source}: not a folder with a {METADATA}, nor a shipped checkpoint ({', '.join(shipped)}).")
    return folder


@contextmanager
def damage_reported(name: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RuntimeError) as error:
        cause = cause_of(error)
        raise InputError(f"{name}: the checkpoint is damaged ({cause}). Copy or train it again.") from error


def read_metadata(source: CheckpointSource) -> Metadata:
    return _read(find_checkpoint(source))[0]


def load_checkpoint(source: CheckpointSource) -> Checkpoint:
    folder = find_checkpoint(source)
    metadata, weights, digest = _read(folder)
    with damage_reported(weights):
        content = weights.read_bytes()
        if hashlib.sha256(content).hexdigest() != digest:
            pointer = content.startswith(b"version https://git-lfs")
            raise ValueError("only its Git LFS pointer is here" if pointer else "its checksum is not the recorded one")
        name = folder.resolve().name
        source = name if folder.parent == SHIPPED else str(folder.resolve())
        return Checkpoint(name, metadata, safetensors.torch.load(content), source, digest)


def save_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    """New weights get a new name and the metadata is replaced last, so a crash or a full disk damages nothing."""
    content = safetensors.torch.save(
        {name: t.detach().half().cpu().contiguous() for name, t in checkpoint.tensors.items()}
    )
    digest = hashlib.sha256(content).hexdigest()
    weights = folder / f"weights-{digest[:8]}.safetensors"
    with replacing(weights) as scratch:
        scratch.write_bytes(content)
    _write(checkpoint.metadata, weights, digest)
    for older in set(folder.glob("weights-????????.safetensors")) - {weights}:
        older.unlink()


def save_metadata(metadata: Metadata, folder: Path) -> None:
    """Of a checkpoint whose weights stay as they are."""
    _, weights, digest = _read(folder)
    _write(metadata, weights, digest)


def _write(metadata: Metadata, weights: Path, digest: str) -> None:
    fields = {"format": FORMAT, "weights": weights.name, "sha256": digest, **asdict(metadata)}
    lines = [f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
    with replacing(weights.with_name(METADATA)) as scratch:
        scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _read(folder: Path) -> tuple[Metadata, Path, str]:
    with damage_reported(folder / METADATA):
        fields = json.loads((folder / METADATA).read_bytes())
        check_format(fields.pop("format"), FORMAT, folder / METADATA)
        weights, digest = folder / Path(fields.pop("weights")).name, fields.pop("sha256")
        return _METADATA.validate_python(fields), weights, digest
