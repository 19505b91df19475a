"""The `score`, `evaluate` and `audit-judge` commands."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from captioning.cli.options import OWN_MODEL, DataName, Limit, MapMethod, MaxTokens, OwnBeam, Prompt, Split, Synonyms
from captioning.cli.reporting import (
    AsJson,
    Column,
    Device,
    Encoding,
    Unseen,
    named_columns,
    note,
    reported,
    say,
    say_json,
    write,
)
from captioning.core.errors import InputError

if TYPE_CHECKING:
    from captioning.core.example import Example
    from captioning.data.reading import ReadOptions
    from captioning.judges.metrics import Scores

Spice = Annotated[bool, typer.Option("--spice", help="Add SPICE. It needs Java, and downloads CoreNLP the first time.")]


@reported()
def score(
    predictions: Annotated[Path, typer.Argument(help="COCO results: a JSON list of {image_id, caption}.")],
    references: Annotated[Path, typer.Argument(help="COCO captions, or any other data set that can be read.")],
    corpus: Annotated[
        Path | None, typer.Option(help="Take CIDEr's document frequencies from these references.")
    ] = None,
    spice: Spice = False,
    as_json: AsJson = False,
    split: Annotated[str, typer.Option(help="Take the references from this split alone.")] = "all",
    synonyms: Synonyms = None,
    encoding: Encoding = None,
    column: Column = None,
) -> None:
    """Score captions against references: BLEU-1 to 4, METEOR, ROUGE-L and CIDEr, ×100; the judge; pointing."""
    from captioning.data.predictions import Predictions
    from captioning.data.selection import read_options
    from captioning.judges.chair import read_synonyms
    from captioning.judges.metrics import DEFAULT_METRICS, score_captions
    from captioning.runs.evaluation import add_verdicts_on_predictions

    listed_synonyms = read_synonyms(synonyms) if synonyms else None
    options = read_options(encoding, named_columns(column))
    said = Predictions(predictions, options)
    examples = _references(references, split, options)
    of_corpus = (corpus.name, [each.captions for each in _references(corpus, "all", options)]) if corpus else None
    keys = said.keys_by_example(examples)
    matched = set(keys.values())
    if unknown := [key for key in said.captions if key not in matched]:
        raise InputError(
            f"{predictions.name}: {len(unknown)} images, such as {unknown[0]}, have no caption in {references.name}."
        )
    scores = score_captions(
        [said.captions[key] for key in keys.values()],
        [examples[position].captions for position in keys],
        metrics=(*DEFAULT_METRICS, *["SPICE"] * spice),
        corpus=of_corpus,
    )
    add_verdicts_on_predictions(
        scores, said, {key: examples[position] for position, key in keys.items()}, listed_synonyms
    )
    scores.values["cases"] = len(keys)
    if len(keys) < len(examples):
        scores.protocol.append(f"Scored on the {len(keys)} of {len(examples)} images that have a prediction.")
    for notice in said.notices():
        note(notice)
    _show(scores, as_json)


@reported()
def evaluate(
    checkpoint: Annotated[str, typer.Argument(help=f"A shipped checkpoint's name, {OWN_MODEL}.")],
    data: DataName,
    split: Split = None,
    limit: Limit = None,
    beam: OwnBeam = None,
    ensemble: Annotated[
        list[str] | None, typer.Option(help="Decode together with this WWT checkpoint. Repeatable.")
    ] = None,
    results: Annotated[Path | None, typer.Option(help="Also write the captions here, as COCO results.")] = None,
    spice: Spice = False,
    device: Device = "cpu",
    as_json: AsJson = False,
    synonyms: Synonyms = None,
    encoding: Encoding = None,
    column: Column = None,
    unseen: Unseen = False,
    prompt: Prompt = None,
    max_tokens: MaxTokens = None,
    map_method: MapMethod = "",
) -> None:
    """Score a model on a split: the caption metrics, and pointing where boxes are known."""
    from captioning.core.captioner import checked_beam
    from captioning.data.selection import read_options, select_examples
    from captioning.judges.chair import read_synonyms
    from captioning.judges.metrics import DEFAULT_METRICS
    from captioning.models.registry import load, load_all
    from captioning.models.wwt.ensemble import Ensemble
    from captioning.runs import evaluation
    from captioning.runs.inference import beam_of

    listed_synonyms = read_synonyms(synonyms) if synonyms else None
    options = read_options(encoding, named_columns(column))
    members = load_all(
        [checkpoint, *(ensemble or [])], device=device, prompt=prompt, max_tokens=max_tokens, map=map_method
    )
    model = load(Ensemble(members)) if ensemble else members[0]
    if beam is not None and checked_beam(beam) > 1 and not model.accepts("beam"):
        raise InputError(f"{model.name} cannot search with a beam. Leave out --beam.")
    beam = beam_of(model, beam)
    trained_on = model.info.trained_on if unseen else None
    name, examples = select_examples(data, split, limit, options, trained_on=trained_on)
    model.require_pictures(len(examples[0].pictures), name)
    metrics = (*DEFAULT_METRICS, *["SPICE"] * spice)
    scores, captions = evaluation.evaluate(
        model, examples, beam=beam, metrics=metrics, progress=True, synonyms=listed_synonyms
    )
    scores.protocol.insert(0, f"{' + '.join([checkpoint, *(ensemble or [])])} on {name}, beam {beam}.")
    _show(scores, as_json)
    if results:
        ids = [int(e.id) if e.id.isdecimal() and str(int(e.id)) == e.id else e.id for e in examples]
        write(results, json.dumps([{"image_id": k, "caption": c} for k, c in zip(ids, captions, strict=True)]).encode())


def _references(path: Path, split: str, options: "ReadOptions") -> list["Example"]:
    from captioning.data.selection import select_examples

    return [example for example in select_examples(path, split, None, options)[1] if example.captions]


def _show(scores: "Scores", as_json: bool) -> None:
    if as_json:
        say_json(scores.to_dict())
    else:
        say("\n".join(scores.lines()))
    for caution in scores.cautions:
        note(caution)
