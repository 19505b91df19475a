"""The `score` and `evaluate` commands."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from captioning.cli.reporting import AsJson, Device, reported, say, say_json, write
from captioning.core.errors import InputError

if TYPE_CHECKING:
    from captioning.datasets.example import Example
    from captioning.scoring.metrics import Scores

Spice = Annotated[bool, typer.Option("--spice", help="Add SPICE. It needs Java, and downloads CoreNLP the first time.")]
DataName = Annotated[str, typer.Argument(metavar="DATA", help='A data set\'s folder or file, or "scenes" for our own.')]
Split = Annotated[str | None, typer.Option(help="train, val, test or all. [default: val, or all if there is none]")]
Limit = Annotated[int | None, typer.Option(min=1, help="Only the first so many examples.")]
OwnBeam = Annotated[int | None, typer.Option(min=1, help="Beam width. [default: 3 for photos, 1 for pairs]")]


@reported()
def score(
    predictions: Annotated[Path, typer.Argument(help="COCO results: a JSON list of {image_id, caption}.")],
    references: Annotated[Path, typer.Argument(help="COCO captions, or any other data set that can be read.")],
    corpus: Annotated[
        Path | None, typer.Option(help="Take CIDEr's document frequencies from these references.")
    ] = None,
    spice: Spice = False,
    as_json: AsJson = False,
) -> None:
    """Score captions against references: BLEU-1 to 4, METEOR, ROUGE-L and CIDEr, ×100."""
    from captioning.datasets.coco import read_results
    from captioning.scoring.metrics import DEFAULT_METRICS, score_captions

    said, truths = read_results(predictions), _references(references)
    if unknown := [key for key in said if key not in truths]:
        raise InputError(
            f"{predictions.name}: {len(unknown)} images, such as {unknown[0]}, have no caption in {references.name}."
        )
    scores = score_captions(
        list(said.values()),
        [truths[key] for key in said],
        metrics=(*DEFAULT_METRICS, *["SPICE"] * spice),
        corpus=(corpus.name, list(_references(corpus).values())) if corpus else None,
    )
    scores.values["cases"] = len(said)
    if len(said) < len(truths):
        scores.protocol.append(f"Scored on the {len(said)} of {len(truths)} images that have a prediction.")
    _show(scores, as_json)


@reported()
def evaluate(
    checkpoint: Annotated[str, typer.Argument(help="A shipped checkpoint's name, or a folder.")],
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
) -> None:
    """Score a checkpoint on a split: the caption metrics, and pointing where boxes are known."""
    from captioning.analysis import evaluation
    from captioning.analysis.ensembles import ensemble_captions
    from captioning.analysis.models import default_beam, load_model, require_fit
    from captioning.scoring.metrics import DEFAULT_METRICS

    model, (name, examples) = load_model(checkpoint, device), examples_of(data, split, limit)
    require_fit(model, len(examples[0].pictures), name)
    metrics, beam = (*DEFAULT_METRICS, *["SPICE"] * spice), beam or default_beam(model)
    if ensemble:
        captions = ensemble_captions([model, *(load_model(other, device) for other in ensemble)], examples, beam)
        scores = evaluation.score_against(captions, examples, metrics)
    else:
        scores, captions = evaluation.evaluate(model, examples, beam=beam, metrics=metrics, progress=True)
    scores.protocol.insert(0, f"{' + '.join([checkpoint, *(ensemble or [])])} on {name}, beam {beam}.")
    _show(scores, as_json)
    if results:
        ids = [int(e.id) if e.id.isdecimal() and str(int(e.id)) == e.id else e.id for e in examples]
        write(results, json.dumps([{"image_id": k, "caption": c} for k, c in zip(ids, captions, strict=True)]).encode())


def examples_of(data: str, split: str | None, limit: int | None) -> tuple[str, list["Example"]]:
    """A name to show, and the examples."""
    from captioning.datasets.layouts import open_dataset

    if data == "scenes" and not Path(data).exists():
        from captioning.datasets.generated import HELD_OUT_SCENES, SCENE_SPLITS, scene_examples

        if (split := split or "val") not in SCENE_SPLITS:
            raise InputError(f"scenes: there is no {split!r} split. Choose from: {', '.join(SCENE_SPLITS)}.")
        return f"our scenes ({split})", scene_examples(split, -(-limit // 6) if limit else HELD_OUT_SCENES)[:limit]
    dataset = open_dataset(Path(data))
    split = split or ("val" if any(example.split == "val" for example in dataset.examples) else "all")
    return f"{dataset.name} ({split})", dataset.split(split)[:limit]


def _references(path: Path) -> dict[str, tuple[str, ...]]:
    from captioning.datasets.layouts import open_dataset

    return {example.id: example.captions for example in open_dataset(path).examples if example.captions}


def _show(scores: "Scores", as_json: bool) -> None:
    if as_json:
        say_json(scores.to_dict())
    else:
        say("\n".join(scores.lines()))
