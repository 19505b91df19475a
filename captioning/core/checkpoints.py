"""A checkpoint is a folder: `checkpoint.json`, and the half-precision safetensors file that it names."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import safetensors.torch
from pydantic import Field, TypeAdapter
from torch import Tensor

from captioning.core.errors import InputError, cause_of
from captioning.core.storage import ASSETS, check_format, replacing

FORMAT = 2
METADATA = "checkpoint.json"
SHIPPED = ASSETS / "checkpoints"
_SCORES_OF_FORMAT_1 = {
    "captions with an unsupported thing": "captions with a thing in no reference",
    "unsupported things": "things in no reference",
}
CheckpointSource = str | os.PathLike[str]

# The kinds of number in a model's config and in training's settings.
Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]


class Noun(NamedTuple):
    """A thing that WWT can name without having seen a photo of it."""

    name: str
    plural: str
    realm: str  # such as "animal" or "food"
    broader: str  # the name of the noun that takes it in, or ""


class Patterns(NamedTuple):
    """How WWT's training captions are built; see models/wwt/grammar.py."""

    classes: list[str]  # of the vocabulary's words
    triples: list[tuple[str, str, str]]  # of classes that follow each other
    pairs: list[tuple[str, str]]  # of words that do: two nouns, or an article and any word


@dataclass(frozen=True)
class Metadata:
    model: str  # "mvam" or "wwt"
    config: dict[str, Any]  # the fields of that model's config, among them the name of its architecture
    backbone: str
    vocabulary: list[str]
    themes: dict[str, list[str]] = field(default_factory=dict)
    data: list[str] = field(default_factory=list)
    supervision: str = ""
    seed: int = 0
    command: str = ""
    training: dict[str, Any] = field(default_factory=dict)  # every setting of the run
    scores: dict[str, Any] = field(default_factory=dict)
    nouns: list[Noun] = field(default_factory=list)  # these two are those of "wwt-open"
    patterns: Patterns | None = None

    @property
    def trained_on(self) -> frozenset[str]:
        """Short checksums of the training pictures, where they were recorded."""
        return frozenset(self.training.get("pictures", "").split())


_METADATA = TypeAdapter(Metadata)


@dataclass(frozen=True)
class Checkpoint:
    name: str
    metadata: Metadata
    tensors: dict[str, Tensor]  # "network.*", and where present "reduction.*", "guard.*" and others
    source: str = ""  # the shipped name or the folder that it was loaded from
    weights_checksum: str = ""  # SHA-256 of its weights file

    def part(self, prefix: str) -> dict[str, Tensor]:
        prefix += "."
        return {name.removeprefix(prefix): t.float() for name, t in self.tensors.items() if name.startswith(prefix)}

    def fingerprint(self, config: Any) -> str:
        """A checksum of all that decides its answers. `config` is the dataclass that was read from its metadata.

        A setting at its default is left out, so a release can add one without making every model a new one.
        """
        defaults = {setting.name: setting.default for setting in fields(config)}
        settings = {name: value for name, value in asdict(config).items() if value != defaults[name]}
        metadata = self.metadata
        concepts = list(metadata.themes.items())  # as a list, since their order counts
        parts: list[object] = [self.weights_checksum, metadata.model, metadata.backbone, settings]
        parts += [metadata.vocabulary, concepts]
        if metadata.nouns:
            parts += [metadata.nouns, metadata.patterns]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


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
    replaced = None
    with suppress(InputError):  # the folder holds no checkpoint yet
        _, replaced, _ = _read(folder)
    with replacing(weights) as scratch:
        scratch.write_bytes(content)
    _write(checkpoint.metadata, weights, digest)
    if replaced and replaced != weights:
        replaced.unlink(missing_ok=True)


def save_metadata(metadata: Metadata, folder: Path) -> None:
    """Of a checkpoint whose weights stay as they are."""
    _, weights, digest = _read(folder)
    _write(metadata, weights, digest)


def _write(metadata: Metadata, weights: Path, digest: str) -> None:
    stored = {"format": FORMAT, "weights": weights.name, "sha256": digest, **asdict(metadata)}
    lines = [f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in stored.items()]
    with replacing(weights.with_name(METADATA)) as scratch:
        scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _read(folder: Path) -> tuple[Metadata, Path, str]:
    with damage_reported(folder / METADATA):
        stored = json.loads((folder / METADATA).read_bytes())
        check_format(stored["format"], FORMAT, folder / METADATA)
        if stored["format"] == 1:
            _upgrade_format_1(stored)
        return _METADATA.validate_python(stored), folder / Path(stored["weights"]).name, stored["sha256"]


def _upgrade_format_1(stored: dict[str, Any]) -> None:
    """It named no architecture, and two of its scores had other names."""
    stored["config"]["architecture"] = architecture_of_switches(stored["model"], stored["config"])
    stored["scores"] = _with_todays_names(stored.get("scores", {}))


def _with_todays_names(scores: Any) -> Any:
    if not isinstance(scores, dict):
        return scores
    return {_SCORES_OF_FORMAT_1.get(name, name): _with_todays_names(value) for name, value in scores.items()}


def architecture_of_switches(model: str, config: Mapping[str, Any]) -> str:
    """The name for what a config's switches put together: in a checkpoint of format 1, or after a `--set` of one."""
    if model == "wwt":
        if not (config["concept_attention"] and config["spatial_attention"]):
            return "wwt-ablation"
        if not config["tied"]:
            return "wwt-paper"
        if config.get("grounded") and config.get("open_nouns"):
            return "wwt-open"
        return "wwt-grounded" if config.get("grounded") else "wwt-tied"
    if model != "mvam":
        return ""

    is_refined = bool(config.get("refinement"))
    is_as_printed = not (config["drift_down"] or config["drift_right"] or config.get("feature_dropout"))
    parts = (config["similarity"], config["viewpoint_prior"], is_refined, config["pooling"])
    names = {
        ("dot", False, False, "mean"): "mvam-paper" if is_as_printed else "mvam-ablation",
        ("cosine", True, False, "weighted"): "mvam-scenes",
        ("cosine", True, True, "sorting"): "mvam-photos",
        ("cosine", True, True, "relations"): "mvam-relations",
        ("cosine", True, True, "things"): "mvam-things",
        ("cosine", True, True, "edits"): "mvam-edits",
    }
    return names.get(parts, "mvam-ablation")
