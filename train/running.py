"""`train run`: one preset, or those of all the shipped checkpoints."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from captioning.core.checkpoints import Checkpoint
from captioning.core.events import notify
from captioning.core.example import Example
from train import presets
from train.destinations import CheckpointFolder, command_of, recorded_name
from train.devices import start_accelerator
from train.recipe import FEWEST_STEPS, Recipe, groups_in
from train.settings import Options, Schedule, with_settings
from train.sources import check_public_data
from train.trainer import Trainer

_STEPS_FROM_SCRATCH = 500  # fewer give "a a a the a a"


def run_shipped(data: Path, out: Path, settings: Sequence[str], options: Options) -> None:
    """The settings, the folders and the data of all of them are checked before the first one trains."""
    recipes = {name: presets.preset(name) for name in presets.SHIPPED}
    own_settings = {name: _those_for(recipe, settings, list(recipes.values())) for name, recipe in recipes.items()}
    paths = {name: [] if recipe.data.source == "scenes" else [data] for name, recipe in recipes.items()}
    precision, *_ = (with_settings(recipe, own_settings[name]).precision for name, recipe in recipes.items())
    for name in recipes:
        _destination(name, paths[name], out / name, own_settings[name], None, options)
    check_public_data(data, start_accelerator(precision, options.device))
    for name in recipes:
        run_preset(name, paths[name], out / name, own_settings[name], None, options)


def _destination(
    preset: str,
    paths: Sequence[Path],
    folder: Path,
    settings: Sequence[str],
    start: Checkpoint | None,
    options: Options,
) -> CheckpointFolder:
    words = ["run", preset, "--from", recorded_name(start)] if start else ["run", preset]
    return CheckpointFolder(folder, command_of(words, paths, settings, options), start, options)


def _those_for(recipe: Recipe, settings: Sequence[str], recipes: Sequence[Recipe]) -> list[str]:
    """Without those that only the other kind of model has."""
    of_others = {name for other in recipes for name in other.settings()} - set(recipe.settings())
    return [setting for setting in settings if setting.partition("=")[0].strip() not in of_others]


def _first_part(preset: str, paths: Sequence[Path], out: Path, settings: Sequence[str], options: Options) -> Checkpoint:
    """The model that another grows from. Only its stages are kept."""
    recipe = with_settings(presets.preset(preset), settings)
    recipe = replace(recipe, data=replace(recipe.data, redrawn=0))  # those pairs are for what grows from it
    return Trainer(recipe, paths, out, options=options).train(preset, recipe)


def run_preset(
    preset: str,
    paths: Sequence[Path],
    folder: Path,
    settings: Sequence[str],
    start: Checkpoint | None,
    options: Options,
) -> None:
    """The checkpoint is saved in `folder`, and its stages beside that."""
    recipe = presets.preset(preset)
    recipe = with_settings(recipe.shaped_like(start) if start else recipe, settings)
    destination = _destination(preset, paths, folder, settings, start, options)
    is_fine_tuned = start is not None
    if not start and preset in presets.GROWN_FROM:
        start = _first_part(presets.GROWN_FROM[preset], paths, folder.parent, settings, options)
    trainer = Trainer(recipe, paths, folder.parent, start, options=options, destination=destination)

    train = trainer.splits.train
    has_own_schedule = any(setting.strip().startswith("entropy.epochs") for setting in settings)
    if (
        start
        and is_fine_tuned
        and not has_own_schedule
        and (steps := _steps_of(recipe.entropy, groups_in(train))) < FEWEST_STEPS
    ):
        notify(
            f"The preset would take only {steps} steps on {len(train)} examples, so the schedule of `adapt` is used."
        )
        recipe = with_settings(recipe.fitted_to(train, start), settings)
    warning = _too_little_to_start_from(recipe, train) if paths and not is_fine_tuned else None
    if warning:
        notify(warning)

    trainer.save_and_score(trainer.train(folder.name, recipe), recipe, destination, test=options.test)
    if warning:
        notify(f"Do not rely on {folder.name}. {warning}")


def _steps_of(schedule: Schedule, groups: int) -> int:
    return max(1, round(schedule.epochs * (groups // min(schedule.batch, groups))))


def _too_little_to_start_from(recipe: Recipe, train: Sequence[Example]) -> str | None:
    """A warning for a run from scratch on a user's files."""
    steps = _steps_of(recipe.entropy, groups_in(train))
    if steps >= _STEPS_FROM_SCRATCH:
        return None
    return (
        f"{len(train)} examples give {steps} steps, which is too few to learn captions from scratch. "
        f"To teach a shipped model instead: python -m train adapt {recipe.to_adapt} DATA --name mine"
    )
