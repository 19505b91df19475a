"""The settings that every training run has, and `--set name=value`."""

import difflib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, Literal, TypeVar, get_type_hints

from pydantic import TypeAdapter, ValidationError

from captioning.core.checkpoints import Amount, Count, Whole, architecture_of_switches
from captioning.core.errors import InputError, cause_of
from captioning.data.reading import NO_OPTIONS, ReadOptions


@dataclass(frozen=True)
class Options:
    """What the commands take beside settings."""

    device: str = "auto"
    test: bool = True  # the test split is scored
    replace: bool = False  # what another command made may be replaced
    reading: ReadOptions = NO_OPTIONS


DEFAULT_OPTIONS = Options()


@dataclass(frozen=True)
class Data:
    source: Literal["scenes", "flickr8k", "photos", "more-photos", "photo-pairs", "files"] = "files"  # see sources.py
    scenes: Count = 5000  # generated scenes or photo sets to train on
    mixed: bool = False  # what is generated to train on is harder: crowds and twins, or shadows and three changes
    redrawn: Whole = 0  # further photo sets to train on, with changes in place. The held-out pairs then have some too
    held_out: Count = 200  # and to validate and to test on
    limit: Whole = 0  # keep only this many groups of each split; 0 keeps all
    distractors: bool = True
    backbone: str = "resnet50-hypercolumns"
    reduced: Whole = 0  # channels after PCA; 0 keeps the backbone's
    min_count: Count = 1  # rarer words become <unk>


@dataclass(frozen=True)
class Schedule:
    epochs: Amount = 0.0  # 0 skips the stage
    learning_rate: Amount = 1e-3
    batch: Count = 32  # groups in a step, over all processes: photos, pairs, or scenes with their pairs
    of_a_group: Whole = 0  # at most this many of a group's pairs in a step, drawn anew each time; 0 takes all
    captions: Count = 5  # references of each example in a step
    weight_decay: Amount = 0.0
    cosine: bool = True  # warm up, then decay; otherwise the rate is constant
    clip: Amount = 5.0  # on the gradient's norm
    validations: Count = 4  # the best one is kept


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each model's recipe adds sections of its own."""

    model: ClassVar[str]
    seed: Whole = 0
    precision: Literal["auto", "no", "bf16", "fp16"] = "auto"
    data: Data = field(default_factory=Data)
    entropy: Schedule = field(default_factory=Schedule)  # the stage of cross-entropy
    reinforce: Schedule = field(default_factory=Schedule)  # RAF or self-critical training
    reinforce_seed: Whole = 0  # added to `seed` in that stage, to repeat it from one cross-entropy model

    def settings(self) -> dict[str, Any]:
        """By dotted name."""
        flat: dict[str, Any] = {"model": self.model}
        for name, value in asdict(self).items():
            flat |= {f"{name}.{key}": value[key] for key in value} if isinstance(value, dict) else {name: value}
        return flat


S = TypeVar("S", bound=Settings)


def with_settings(recipe: S, assignments: Sequence[str]) -> S:
    """Each assignment is "name=value"."""
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        _require_known(name, recipe)
        if not equals:
            raise InputError(f"{name} needs a value, as in {name}={recipe.settings()[name]}.")
        section_name, _, key = name.rpartition(".")
        section: Any = getattr(recipe, section_name) if section_name else recipe
        # Only the new value is parsed. Stages are found by their settings' text, in which 14 is not 14.0.
        kind = get_type_hints(type(section), include_extras=True)[key]
        try:
            value = TypeAdapter(kind).validate_python(text)
        except ValidationError as error:
            raise InputError(f"{name} cannot be {text!r}. {cause_of(error)}.") from None
        section = _with_value(section, key, value, recipe.model)
        recipe = replace(recipe, **{section_name: section}) if section_name else section
    return recipe


def _with_value(section: Any, key: str, value: object, model: str) -> Any:
    """A switch, such as change.pooling, leaves the preset's architecture for another one or for an ablation."""
    changed = replace(section, **{key: value})
    if not hasattr(section, "architecture"):
        return changed
    before, after = (architecture_of_switches(model, asdict(each)) for each in (section, changed))
    if after == before:
        return changed
    if section.architecture != before:  # one that was added, and that no switches stand for
        raise InputError(
            f"Changing {key} would train {after} in place of {section.architecture}. Change it in the preset."
        )
    return replace(changed, architecture=after)


def _require_known(name: str, recipe: Settings) -> None:
    of_the_preset = [name for name in recipe.settings() if name == "model" or name.endswith(".architecture")]
    if name in of_the_preset:
        raise InputError(f"{name} is chosen by the preset. `python -m train presets` lists one for each architecture.")
    known = [name for name in recipe.settings() if name not in of_the_preset]
    if name not in known:
        close = [other for other in known if other.endswith(f".{name}")] or difflib.get_close_matches(name, known)
        hint = f"Did you mean {' or '.join(close)}?" if close else "`python -m train presets NAME` lists them."
        raise InputError(f"Unknown setting {name!r}. {hint}")
