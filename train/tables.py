"""The papers' tables and our own comparisons: each row a recipe, trained and scored in one way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.judges.metrics import Scores
from captioning.models.wwt.ensemble import Ensemble
from captioning.runs.evaluation import OWN_SCENES, evaluate
from train import presets
from train.bench import NO_RL, SEEDS, WWT_VARIANTS, Bench, markdown
from train.claims import claims_of_mvam, claims_of_wwt
from train.destinations import TableFile, command_of
from train.mvam.recipe import MvamRecipe
from train.recipe import Recipe
from train.settings import Options, with_settings
from train.wwt.recipe import WwtRecipe

# Each is what the printed model has in place of one of ours. Row n of the table keeps those from n on.
_MVAM_DEPARTURES = {
    "Learned features and cosine similarity": "change.similarity=dot",
    "Pooling weighted by the map": "change.pooling=mean",
    "Viewpoint prior": "change.viewpoint_prior=false",
    "Word guess, sparsity and presence terms": (
        "change_loss.words=0 change_loss.sparsity=0 change_loss.silence=0 change_loss.presence=0"
    ),
    "Drift correction": "change.drift_down=0 change.drift_right=0",
}
_WWT_DEPARTURES = {
    "Concept and region terms": "theme_loss.concept=0 theme_loss.region=0",
    "α tied to T, the map and the words": "theme.tied=false",
    "Weak distinctive loss, label smoothing, tidy decoding": (
        "theme_loss.distinctive=1 theme_loss.smoothing=0 theme.tidy=false"
    ),
}
# The last rows, for the presets that have these architectures.
_RELATIONS = {
    "Corrected map, landmarks and twins": (
        "change.pooling=weighted change.refinement=0 change_loss.relations=0 change_loss.absence=0"
    )
}
_GROUNDED = {"A detector from SigLIP's phrases, fading, a map for each word": "theme.grounded=false"}
_WWT_DECODING = {
    "As it is": "",
    "A concept keeps its pull when said": "theme.fade=1",
    "No doubt of weak concepts": "theme.doubt=0",
    "α and T as in training": "theme.doubt=0 theme.caution=0 theme.final_tie_strength={trained}",
}
_KINDS = {"C": "color", "T": "material", "A": "add", "D": "drop", "M": "move", "DI": "none"}
_FASTER = "reinforce.learning_rate=2e-4"


def _cells(scores: Scores, names: Sequence[str]) -> list[str]:
    return [f"{scores.values[name]:.1f}" if name in scores.values else "–" for name in names]


def _wwt(bench: Bench[WwtRecipe]) -> Iterator[str]:
    names = ("BLEU-3", "BLEU-4", "METEOR", "CIDEr", "± CIDEr")
    rows = [
        [variant, *_cells(bench.score(f"{settings} {NO_RL}"), names), *_cells(bench.score(settings), names)]
        for variant, settings in WWT_VARIANTS.items()
    ]
    row, examples = ["Ensemble of the last three"], bench.examples()
    for stage in (NO_RL, ""):
        members = [
            bench.trainer.model(bench.train(f"{settings} {stage}")) for settings in list(WWT_VARIANTS.values())[-3:]
        ]
        scores, captions = evaluate(Captioner(Ensemble(members)), examples, thorough=False)
        row += _cells(bench.with_interval(scores, captions, examples), names)
    yield markdown(["Table 1", *(f"{stage} {name}" for stage in ("MLE", "RL") for name in names)], [*rows, row])
    if bench.recipe.theme.is_grounded:
        yield "Only the rows with both attentions are grounded. For like with like, --set theme.grounded=false."
    if bench.recipe.theme.tied:
        yield (
            "The rows without concept attention (LSTM-ATT and LSTM+RATT) also lack our ties, which hang on it. "
            "For concept attention alone, add --set theme.tied=false --set theme_loss.concept=0."
        )


def _mvam(bench: Bench[MvamRecipe]) -> Iterator[str]:
    without = replace(bench, recipe=with_settings(bench.recipe, ["data.distractors=false"]), destination=None)
    scores = {
        f"{model}, {data} distractors": each.score(settings)
        for data, each in (("with", bench), ("without", without))
        for model, settings in (("M-VAM", NO_RL), ("M-VAM + RAF", ""))
    }
    names = ("BLEU-4", "ROUGE-L", "METEOR", "CIDEr", "± CIDEr")
    yield markdown(["Table 2", *names], [[row, *_cells(found, names)] for row, found in scores.items()])
    rows = [
        [row, metric, *_cells(found, [f"{metric} ({kind})" for kind in _KINDS.values()])]
        for metric in ("CIDEr", "METEOR")
        for row, found in scores.items()
        if "RAF" in row
    ]
    yield markdown(["Table 3", "Metric", *_KINDS], rows)


def _raf(bench: Bench[MvamRecipe]) -> Iterator[str]:
    names = ("CIDEr", "type right", "caption right", "pointing", "map on the thing")
    rows = [["Before", *_cells(bench.score(NO_RL, ["CIDEr"]), names), "–"]]
    for row, settings in {
        "Further cross-entropy": "change_loss.raf=0",
        "RAF, γ 0.025, c 0.1, λ 1000 (the paper's)": "change_loss.gamma=0.025 change_loss.c=0.1 change_loss.raf=1000",
        "Further cross-entropy, rate 2e-4": f"change_loss.raf=0 {_FASTER}",
        "RAF, γ 0.2, c 0.3, λ 100, rate 2e-4": f"change_loss.gamma=0.2 change_loss.c=0.3 change_loss.raf=100 {_FASTER}",
    }.items():
        seeded = [f"{settings} reinforce_seed={seed}" for seed in SEEDS]
        found = [bench.score(each, ["CIDEr"]).values for each in seeded]
        flips = [
            100 * bench.train(each).metadata.training["stages"]["raf"]["log"][-1].get("flipped", np.nan)
            for each in seeded
        ]
        columns = [*([values.get(name, np.nan) for values in found] for name in names), flips]
        rows.append(
            [row, *("–" if np.isnan(c).any() else f"{np.mean(c):.1f} ± {np.std(c, ddof=1):.1f}" for c in columns)]
        )
    yield markdown(["Mean ± deviation of three seeds", *names, "draws that flip"], rows)


def _mvam_departures(bench: Bench[MvamRecipe]) -> Iterator[str]:
    departures = _MVAM_DEPARTURES | (_RELATIONS if bench.recipe.change.pooling == "relations" else {})
    return _departures(bench, departures, "type right", "caption right")


def _wwt_departures(bench: Bench[WwtRecipe]) -> Iterator[str]:
    departures = _WWT_DEPARTURES | (_GROUNDED if bench.recipe.theme.grounded else {})
    return _departures(bench, departures, "own theme dominates", "garbled")


def _departures(bench: Bench[Any], departures: dict[str, str], *own_measures: str) -> Iterator[str]:
    names = ("CIDEr", "± CIDEr", "pointing", "deletion drop (ten top cells)", *own_measures)
    labels, printed = ["As printed", *(f"+ {label}" for label in departures)], list(departures.values())
    # Reversed, so that where two set the same thing, the one nearer to the paper holds.
    rows = [" ".join([*reversed(printed[n:]), NO_RL]) for n in range(len(labels))]
    scores = [bench.score(settings, ["CIDEr"], thorough=True) for settings in rows]
    yield markdown(
        ["Each row adds to the one above", *names],
        [[k, *_cells(s, names)] for k, s in zip(labels, scores, strict=True)],
    )


def _wwt_decoding(bench: Bench[WwtRecipe]) -> Iterator[str]:
    """One model's weights, decoded in each way. Like every row of a table, it is without open nouns."""
    names = ("CIDEr", "± CIDEr", "with a content word twice", "CHAIRs", "own theme dominates")
    trained = bench.train("")
    rows = []
    for row, settings in _WWT_DECODING.items():
        recipe = with_settings(bench.recipe, settings.format(trained=bench.recipe.theme.tie_strength).split())
        metadata = replace(trained.metadata, config=asdict(recipe.trained_part))
        scores = bench.score_checkpoint(replace(trained, metadata=metadata), ["CIDEr"])
        rows.append([row, *_cells(scores, names)])
    yield markdown(["Decoding", *names], rows)


TABLES: dict[str, tuple[str, Callable[[Bench[Any]], Iterator[str]]]] = {
    "wwt": ("wwt", _wwt),
    "mvam": ("mvam", _mvam),
    "raf": ("mvam", _raf),
    "mvam-claims": ("mvam", claims_of_mvam),
    "wwt-claims": ("wwt", claims_of_wwt),
    "mvam-departures": ("mvam", _mvam_departures),
    "wwt-departures": ("wwt", _wwt_departures),
    "wwt-decoding": ("wwt", _wwt_decoding),
}
_LEGEND = (
    '"± CIDEr" is half of its 95% interval over those examples, by scene. "–" was not measured; METEOR needs Java.'
)


def write_table(
    name: str, preset: str, paths: Sequence[Path], out: Path, settings: Sequence[str], options: Options
) -> None:
    recipe = with_settings(presets.preset(preset), settings)
    _require_a_fit(name, recipe)
    words = ["table", name, "--preset", preset, *([] if options.test else ["--no-test"])]
    destination = TableFile(out / f"table-{name}.md", command_of(words, paths, settings, options), options)
    bench = Bench(recipe, paths, out, options, destination)

    splits, examples = bench.trainer.splits, bench.examples()
    scored = next(iter(splits.tests)) if options.test else "val, which also picked the weights"
    notes = (
        f"Trained on {' and '.join(splits.description)} ({len(splits.train)} examples) "
        f"for {recipe.entropy.epochs:g} epochs; reinforcement, where a row has it, for {recipe.reinforce.epochs:g}. "
        f"Scored on {len(examples)} examples ({scored})."
    )
    if not name.endswith("claims"):  # those rows spell out their intervals
        notes += f" {_LEGEND}"
    _, tables = TABLES[name]
    text = "\n\n".join([*tables(bench), notes, *[OWN_SCENES] * (examples[0].shift is not None)])
    if bench.trainer.accelerator.is_main_process:
        destination.save(text)
        print(f"\n{text}\n\nSaved in {destination.path}")


def _require_a_fit(name: str, recipe: Recipe) -> None:
    """A row must be what its label says."""
    if name not in TABLES:
        raise InputError(f"Unknown table {name!r}. Choose from: {', '.join(TABLES)}.")
    model, _ = TABLES[name]
    if recipe.model != model or not (recipe.reinforce.epochs or name.endswith("departures")):
        raise InputError(f"The {name} table needs a {model} preset with a reinforcement stage, such as tiny-{model}.")
    settings = recipe.settings()
    if name == "mvam-departures" and settings["change.refinement"] and settings["change.pooling"] != "relations":
        raise InputError("This table's rows do not take back all of this preset's departures. Use --preset mvam.")
    if name.endswith("claims") and not recipe.is_as_printed:
        raise InputError(f"The paper's claims are about its own model. Use --preset {model}-printed or a paper-* one.")
    if name == "wwt-decoding" and settings["theme.architecture"] not in ("wwt-grounded", "wwt-open"):
        raise InputError("Only a grounded WWT has all the rules that this table leaves out. Use --preset wwt-rl.")
