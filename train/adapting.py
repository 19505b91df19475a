"""Teaches a trained model a user's few examples, and shows on held-out ones what that did."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from captioning.cli.reporting import printable
from captioning.core.checkpoints import Checkpoint
from captioning.core.errors import counted
from captioning.core.events import notify
from captioning.core.example import Example
from captioning.data.reading import some_of
from captioning.judges.metrics import Scores, score_captions
from captioning.runs.inference import explain_examples
from train.destinations import CheckpointFolder, command_of, recorded_name
from train.presets import recipe_of
from train.scoring import BEFORE_ADAPTING
from train.settings import Options, with_settings
from train.sources import Splits, gather_few
from train.trainer import Trainer

_FEW_TO_LEARN_FROM = 12
_FEW_TO_JUDGE_BY = 4
_SHOWN = 5  # held-out examples
_MEASURES = ("CIDEr", "BLEU-4", "ROUGE-L")


def adapt(start: Checkpoint, data: Path, folder: Path, settings: Sequence[str], options: Options) -> None:
    """Saves the new checkpoint in `folder`. It keeps the shape of `start`, and the losses that trained it."""
    recipe = with_settings(recipe_of(start.metadata, "_loss").shaped_like(start), settings)
    command = command_of(["adapt", recorded_name(start), data.resolve().name], [], settings, options)
    destination = CheckpointFolder(folder, command, start, options)
    trainer = Trainer(recipe, [data], folder.parent, start, options=options, gather=gather_few, destination=destination)
    say, splits = trainer.accelerator.print, trainer.splits
    recipe = with_settings(recipe.fitted_to(splits.train, start), settings)
    if len(splits.train) < _FEW_TO_LEARN_FROM or len(splits.val) < _FEW_TO_JUDGE_BY:
        notify(
            f"{counted(len(splits.train), 'example')} to learn from and {len(splits.val)} to judge by are too few: "
            "the model may only repeat their captions, and the scores are mostly chance. Bring 40 photos, or 20 pairs."
        )

    adapted = trainer.finished(trainer.train(folder.name, recipe), recipe)
    if not trainer.accelerator.is_main_process:
        return
    captions = [_captions(trainer, checkpoint) for checkpoint in (start, adapted)]
    before, after = (_scores(said, splits) for said in captions)
    scores = {BEFORE_ADAPTING: before.to_dict(), "val": after.to_dict()}
    destination.save(replace(adapted, metadata=replace(adapted.metadata, scores=scores)))

    lines = [*_what_is_new(start, adapted), *_samples(splits.val, *captions), *_table(before, after, splits)]
    say(printable("\n".join(lines)))
    if after.values[_MEASURES[0]] <= before.values[_MEASURES[0]]:
        notify(
            f"The result is no better than {start.name} on the held-out examples. "
            "Bring more examples, or captions that are worded more alike."
        )
    say(f"\nSaved in {folder}. To see it in the app: python app.py --checkpoint {folder}")


def _captions(trainer: Trainer, checkpoint: Checkpoint) -> list[str]:
    return [explanation.caption for explanation in explain_examples(trainer.model(checkpoint), trainer.splits.val)]


def _scores(captions: Sequence[str], splits: Splits) -> Scores:
    """A few held-out examples would give poor document frequencies."""
    corpus = ("all of the data's captions", [example.captions for example in (*splits.train, *splits.val)])
    references = [example.captions for example in splits.val]
    return score_captions(captions, references, metrics=("BLEU", "ROUGE-L", "CIDEr"), corpus=corpus)


def _what_is_new(start: Checkpoint, adapted: Checkpoint) -> list[str]:
    words = adapted.metadata.vocabulary[len(start.metadata.vocabulary) :]
    lines = ["", f"New words: {some_of(words) or 'none'}."]
    if start.metadata.themes:
        concepts = list(adapted.metadata.themes)[len(start.metadata.themes) :]
        lines.append(f"New concepts: {some_of(concepts) or 'none'}.")
    return lines


def _samples(held_out: Sequence[Example], before: Sequence[str], after: Sequence[str]) -> list[str]:
    lines = []
    for example, old, new in list(zip(held_out, before, after, strict=True))[:_SHOWN]:
        lines += ["", example.id, f"  yours:  {example.captions[0]}", f"  before: {old}", f"  after:  {new}"]
    return lines


def _table(before: Scores, after: Scores, splits: Splits) -> list[str]:
    heading = f"On {counted(len(splits.val), 'held-out example')}"
    rows = [f"{name:<{len(heading)}}  {before.values[name]:6.1f}  {after.values[name]:6.1f}" for name in _MEASURES]
    return ["", f"{heading}  before   after", *rows]
