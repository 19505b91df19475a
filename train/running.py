"""A preset's schedule is counted in passes over thousands of examples. This fits one to a few dozen."""

from collections.abc import Sequence
from pathlib import Path

from captioning.core.checkpoints import Checkpoint
from captioning.core.notices import notify
from captioning.datasets.example import Example
from train import presets
from train.devices import start_accelerator
from train.recipe import FEWEST_STEPS, Recipe, groups_in
from train.results import command_of, require_another_folder
from train.settings import Schedule, with_settings
from train.sources import check_public_data
from train.trainer import Trainer

_STEPS_FROM_SCRATCH = 500  # fewer give "a a a the a a"


def run_shipped(data: Path, out: Path, settings: Sequence[str], *, test: bool, device: str) -> None:
    """The settings and the data of all of them are checked before the first one trains."""
    recipes = {name: presets.preset(name) for name in presets.SHIPPED}
    own_settings = {name: _those_for(recipe, settings, list(recipes.values())) for name, recipe in recipes.items()}
    precision, *_ = (with_settings(recipe, own_settings[name]).precision for name, recipe in recipes.items())
    check_public_data(data, start_accelerator(precision, device))
    for name, recipe in recipes.items():
        paths = [] if recipe.data.source == "scenes" else [data]
        run_preset(name, paths, out / name, own_settings[name], None, test=test, device=device)


def _those_for(recipe: Recipe, settings: Sequence[str], recipes: Sequence[Recipe]) -> list[str]:
    """Without those that only the other kind of model has."""
    of_others = {name for other in recipes for name in other.settings()} - set(recipe.settings())
    return [setting for setting in settings if setting.partition("=")[0].strip() not in of_others]


def run_preset(
    preset: str,
    paths: Sequence[Path],
    folder: Path,
    settings: Sequence[str],
    start: Checkpoint | None,
    *,
    test: bool,
    device: str,
) -> None:
    """The checkpoint is saved in `folder`, and its stages beside that."""
    recipe = presets.preset(preset)
    if start:
        require_another_folder(start, folder)
        recipe = recipe.shaped_like(start)
    recipe = with_settings(recipe, settings)
    trainer = Trainer(recipe, paths, folder.parent, start, device=device)

    train = trainer.splits.train
    has_own_schedule = any(setting.strip().startswith("entropy.epochs") for setting in settings)
    if start and not has_own_schedule and (steps := steps_of(recipe.entropy, groups_in(train))) < FEWEST_STEPS:
        notify(
            f"The preset would take only {steps} steps on {len(train)} examples, so the schedule of `adapt` is used."
        )
        recipe = with_settings(recipe.fitted_to(train, start), settings)
    warning = too_little_to_start_from(recipe, train) if paths and not start else None
    if warning:
        notify(warning)

    # Folders are recorded by name alone: a checkpoint is shared, and its maker's paths are not.
    words = [preset, *(word for path in paths for word in ("--data", path.resolve().name))]
    words += ["--from", start.name] if start else []
    trainer.publish(trainer.train(folder.name, recipe), recipe, command_of("run", words, settings), test=test)
    if warning:
        notify(f"Do not rely on {folder.name}. {warning}")


def steps_of(schedule: Schedule, groups: int) -> int:
    return max(1, round(schedule.epochs * (groups // min(schedule.batch, groups))))


def too_little_to_start_from(recipe: Recipe, train: Sequence[Example]) -> str | None:
    """A warning for a run from scratch on a user's files."""
    steps = steps_of(recipe.entropy, groups_in(train))
    if steps >= _STEPS_FROM_SCRATCH:
        return None
    return (
        f"{len(train)} examples give {steps} steps, which is too few to learn captions from scratch. "
        f"To teach a shipped model instead: python -m train adapt {recipe.to_adapt} DATA --name mine"
    )
