"""Finds the folder in which a stage was begun before, or names a new one.

A stage is the same when its lineage is (the data, the stages before it and every setting that picks its weights), and
when its network and loss still behave as they did. Both are kept in the folder's `identity.json`.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict
from itertools import count
from pathlib import Path

from pydantic import BaseModel, ValidationError

from captioning.core.errors import InputError, cause_of
from captioning.core.storage import check_format, replacing
from train.architectures.base import Stage
from train.probe import Probe, is_same
from train.settings import Recipe

FORMAT = 1
_IDENTITY = "identity.json"
# Settings that release 0e1fc7a did not have.
_ADDED_SINCE = """absence relations grounded fade doubt cells boxes names fixed_map fixed_concepts no_change
    architecture""".split()


class Identity(BaseModel):
    format: int = FORMAT
    lineage: str
    probe: Probe


class StageFolders:
    """Asked for one recipe's stages in order."""

    def __init__(self, root: Path, recipe: Recipe, origin: str, first_origin: str, say: Callable[[str], None]) -> None:
        """`origin` stands for the data and the starting weights; `first_origin` did so in release 0e1fc7a."""
        self._root = root
        self._recipe = recipe
        self._before = origin
        self._first_lineage = first_origin  # empty once a stage is not one of that release's
        self._say = say

    def folder_of(self, stage: Stage, probe: Probe) -> Path:
        recipe = self._recipe
        own = [recipe.seed + stage.seed_offset, recipe.precision, asdict(stage.schedule), stage.settings]
        identity = Identity(lineage=_digest(json.dumps([self._before, stage.name, own], sort_keys=True)), probe=probe)
        folder = self._of_the_first_release(stage, identity) or self._own_folder(stage, identity)
        self._before = folder.name
        return folder

    def _own_folder(self, stage: Stage, identity: Identity) -> Path:
        first = self._named(stage, identity.lineage)
        for attempt in count(1):
            folder = first if attempt == 1 else first.with_name(f"{first.name}-{attempt}")
            if attempt > 1 and not folder.exists():
                self._say(f"{stage.name}: the network or the loss has changed since {first.name}, so it trains anew.")
            if _claim(folder, identity):
                break
        return folder

    def _of_the_first_release(self, stage: Stage, identity: Identity) -> Path | None:
        """Its folders have no identity. The first run that finds one by its old name takes it over."""
        if self._first_lineage:
            self._first_lineage = _digest(repr((self._first_lineage, _first_settings(stage.name, self._recipe))))
            folder = self._named(stage, self._first_lineage)
            if folder.is_dir() and _claim(folder, identity):
                return folder
        self._first_lineage = ""
        return None

    def _named(self, stage: Stage, lineage: str) -> Path:
        return self._root / f"{self._recipe.model}-{stage.name}-{lineage[:10]}"


def _claim(folder: Path, identity: Identity) -> bool:
    """Whether the folder is this stage's. One that is nobody's becomes so."""
    file = folder / _IDENTITY
    if not file.exists():
        with replacing(file) as scratch:
            scratch.write_text(json.dumps(identity.model_dump()), encoding="utf-8")
        return True
    try:
        fields = json.loads(file.read_bytes())
        check_format(fields["format"], FORMAT, file)
        stored = Identity.model_validate(fields)
    except (json.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
        raise InputError(f"{file}: damaged ({cause_of(error)}). Move its folder away to train it anew.") from error
    return stored.lineage == identity.lineage and is_same(stored.probe, identity.probe)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _first_settings(stage: str, recipe: Recipe) -> object:
    """What release 0e1fc7a named a stage by. It must stay as it is, so a setting added since must be left out."""
    if stage == "detector":
        return recipe.seed, recipe.theme.themes, asdict(recipe.detector)
    sections = ["data.", "precision"]
    keys = ["hedge", "final_tie_strength", "caution", *_ADDED_SINCE]
    if stage in ("entropy", "balance"):
        sections.append("reinforce")
        keys += ["raf", "gamma", "c", "samples", "temperature", "baseline", "anchor"]
    if stage == "entropy":
        sections.append("balance")
        keys.append("distractor_weight")
    return {
        name: value
        for name, value in recipe.settings().items()
        if not name.startswith(tuple(sections)) and name.rpartition(".")[2] not in keys
    }
