"""Every setting of a training run, and `--set name=value`."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from typing import Any, Literal, get_type_hints

from pydantic import TypeAdapter, ValidationError

from captioning.core.checkpoints import Amount, Count, Share, Whole, architecture_of_switches
from captioning.core.errors import InputError, cause_of
from captioning.models.mvam.network import MvamConfig
from captioning.models.wwt.network import WwtConfig


@dataclass(frozen=True)
class Data:
    source: Literal["scenes", "photos", "more-photos", "photo-pairs", "files"] = "files"  # see sources.py
    scenes: Count = 5000  # generated scenes or photo sets to train on
    mixed: bool = False  # what is generated to train on is harder: crowds and twins, or shadows and three changes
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


@dataclass(frozen=True)
class MvamLoss:
    words: Amount = 0.5  # a guess at the caption's words from h_d alone, which gets the matching started
    sparsity: Amount = 0.2  # on log(1 + ΣC)
    silence: Amount = 1.0  # added to that for pairs whose captions say that nothing changed
    presence: Amount = 0.5  # a picture that must show what the captions report should have a cell near 1
    absence: Amount = 0.0  # and a picture that cannot show it should have none
    relations: Amount = 0.0  # the attributes, landmark and twin that the captions tell of; for relations pooling
    masks: Amount = 0.0  # true boxes supervise C
    sorting: Amount = (
        0.0  # a single change's cells should go to its change type, and tell its name; for sorting pooling
    )
    fixed_map: bool = False  # the matching is not trained, only what reads it
    # From the balance stage on. One pair in eleven of a scene's is a distractor, against one in two of CLEVR-Change's.
    distractor_weight: Amount = 1.0
    raf: Amount = 1000.0  # λ in Eq. 19; 0 makes the RAF stage further cross-entropy
    gamma: Share = 0.025
    c: Amount = 0.1


@dataclass(frozen=True)
class WwtLoss:
    # The first three train the detector of "wwt-grounded".
    cells: Amount = 1.0  # its cells alone should tell which themes a photo has
    boxes: Amount = 0.0  # its maps should lie inside the labelled things' boxes, where the data has any
    fixed_concepts: Whole = 0  # so many concepts stay as they are, unless the captions use one that it keeps missing
    concept: Amount = 0.5  # α should pick the word's own theme
    region: Amount = 0.4  # the map should lie where the detector saw that theme
    distinctive: Amount = 0.02  # Eq. 7; small, as it pulls every word to the strongest concept
    margin: Amount = 0.5  # β in Eq. 6
    reward_weight: bool = True  # r_w in Eq. 11; under cross-entropy it weights that
    smoothing: Share = 0.1
    reinforce: Amount = 2.0  # λ_θ in Eq. 8
    samples: Count = 4  # captions drawn for each photo
    temperature: Amount = 0.7  # of those draws: label smoothing leaves a tenth of the probability on random words
    # Nearly every sample is worse than the greedy caption (Eq. 10), so that baseline mostly adds noise.
    baseline: Literal["samples", "greedy"] = "samples"
    anchor: Amount = 0.1  # cross-entropy kept during self-critical training, so that the language stays varied


@dataclass(frozen=True)
class Recipe:
    model: Literal["mvam", "wwt"]
    seed: Whole = 0
    precision: Literal["auto", "no", "bf16", "fp16"] = "auto"
    data: Data = field(default_factory=Data)
    change: MvamConfig = field(default_factory=MvamConfig)
    change_loss: MvamLoss = field(default_factory=MvamLoss)
    theme: WwtConfig = field(default_factory=WwtConfig)
    theme_loss: WwtLoss = field(default_factory=WwtLoss)
    detector: Schedule = field(default_factory=Schedule)
    entropy: Schedule = field(default_factory=Schedule)
    balance: Schedule = field(default_factory=Schedule)  # M-VAM's cross-entropy again, with distractors weighted
    reinforce: Schedule = field(default_factory=Schedule)  # RAF or self-critical training
    reinforce_seed: Whole = 0  # added to `seed` in that stage, to repeat it from one cross-entropy model

    def settings(self) -> dict[str, Any]:
        """By dotted name, without the other model's sections."""
        unused = ("change", "balance") if self.model == "wwt" else ("theme", "detector")
        return {name: value for name, value in _flattened(self) if not name.startswith(unused)}


_OF_THE_PRESET = ("model", "change.architecture", "theme.architecture")  # listed, but not to be set


def _flattened(section: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for setting in fields(section):
        value = getattr(section, setting.name)
        if is_dataclass(value):
            yield from _flattened(value, f"{setting.name}.")
        else:
            yield prefix + setting.name, value


def with_settings(recipe: Recipe, assignments: Sequence[str]) -> Recipe:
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
        section = replace(section, **{key: value})
        if hasattr(section, "architecture"):  # a switch such as change.pooling leaves the preset's architecture
            section = replace(section, architecture=architecture_of_switches(recipe.model, asdict(section)))
        recipe = replace(recipe, **{section_name: section}) if section_name else section
    return recipe


def _require_known(name: str, recipe: Recipe) -> None:
    if name in _OF_THE_PRESET:
        raise InputError(f"{name} is chosen by the preset. `python -m train presets` lists one for each architecture.")
    known = [name for name in recipe.settings() if name not in _OF_THE_PRESET]
    if name not in known:
        close = [other for other in known if other.endswith(f".{name}")] or difflib.get_close_matches(name, known)
        hint = f"Did you mean {' or '.join(close)}?" if close else "`python -m train presets NAME` lists them."
        raise InputError(f"Unknown setting {name!r}. {hint}")
