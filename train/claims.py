"""Puts each paper's claims to its printed model: the claim, the paper's figure, ours, and what follows.

Two models answer the same cases, so the interval is of their difference. It allows for the choice of cases, and not for
the chance in training. Where a stage is repeated, its seeds must also agree.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from captioning.core.checkpoints import Checkpoint
from captioning.core.example import Example
from captioning.judges import judge_for
from captioning.judges.metrics import caption_ciders
from captioning.judges.pointing import share_on_the_change
from captioning.runs import intervals
from captioning.runs.inference import explain_examples
from captioning.runs.intervals import Estimate
from train.bench import NO_RL, SEEDS, WWT_VARIANTS, Bench, markdown
from train.mvam.recipe import MvamRecipe
from train.settings import with_settings
from train.wwt.recipe import WwtRecipe

_HEADER = ("Claim", "The paper's figure", "Ours, and the difference with its 95% interval", "Conclusion")
_NO_FIGURE = "None"
CIDER, TYPE_RIGHT, ON_THE_THING = "CIDEr", "Type right", "Map on the thing"

Values = NDArray[np.float64]  # [seeds, cases], ×100; NaN where a case has none
Row = list[str]


def claims_of_wwt(bench: Bench[WwtRecipe]) -> Iterator[str]:
    """The paper's figures are from its Table 1."""

    def ciders(settings: str) -> Values:
        return _measured(bench, [bench.train(settings)])[CIDER]

    neither, both, full = (ciders(f"{WWT_VARIANTS[name]} {NO_RL}") for name in ("LSTM-ATT", "WWT", "WWT+DW"))
    claims = {
        "The two attentions beat having none": ("109.0 against 106.5", both, neither),
        "The distinctive loss and the weight on hard photos help": ("111.4 against 109.0", full, both),
        "Self-critical training helps": ("117.5 against 111.4", ciders(""), full),
    }
    scenes = _scenes_of(bench.examples())
    rows = [
        [claim, f"CIDEr {figure}, on COCO", *compared(CIDER, better, worse, scenes)]
        for claim, (figure, better, worse) in claims.items()
    ]
    yield markdown(_HEADER, rows)


def claims_of_mvam(bench: Bench[MvamRecipe]) -> Iterator[str]:
    """The paper's figures are from its Table 2. Its subtracting model is DUDA, which has another decoder."""
    examples = bench.examples()
    scenes = _scenes_of(examples)
    printed = with_settings(bench.recipe, [NO_RL])
    subtracting = replace(printed, change=replace(printed.change, architecture="mvam-subtraction"))
    matching, subtraction = (_measured(bench, [bench.train_recipe(each)]) for each in (printed, subtracting))
    raf, further = (
        _measured(bench, [bench.train(f"{settings} reinforce_seed={seed}") for seed in SEEDS])
        for settings in ("", "change_loss.raf=0")
    )
    rows = [
        [
            "Matching beats subtraction",
            "CIDEr 114.9 against 112.3 for DUDA, another model",
            *compared(CIDER, matching[CIDER], subtraction[CIDER], scenes),
        ],
        *_as_the_camera_moves(matching[TYPE_RIGHT], subtraction[TYPE_RIGHT], examples),
        [
            "RAF beats further cross-entropy",
            "CIDEr 115.8 against 114.9 before RAF; on Spot-the-Diff, 42.5 against 38.1",
            *compared(CIDER, raf[CIDER], further[CIDER], scenes),
        ],
    ]
    if not np.isnan(raf[ON_THE_THING]).all():
        comparison = compared(ON_THE_THING, raf[ON_THE_THING], further[ON_THE_THING], scenes)
        rows.append(["RAF concentrates the map on the change", "Four examples, in Fig. 5", *comparison])
    yield markdown(_HEADER, rows)


def _as_the_camera_moves(matching: Values, subtraction: Values, examples: Sequence[Example]) -> Iterator[Row]:
    """Only our own scenes say how far it moved."""
    if any(example.shift is None for example in examples):
        return
    scenes = _scenes_of(examples)
    shifts = np.array([example.shift for example in examples])
    small, large = np.quantile(shifts, [1 / 3, 2 / 3])
    is_small, is_large = shifts <= small, shifts > large
    thirds = {
        f"up to {small:.0f}": is_small,
        f"{small:.0f} to {large:.0f}": ~(is_small | is_large),
        f"more than {large:.0f}": is_large,
    }
    for pixels, chosen in thirds.items():
        comparison = compared(TYPE_RIGHT, matching[:, chosen], subtraction[:, chosen], scenes[chosen])
        yield [f"… where the view shifts by {pixels} px", _NO_FIGURE, *comparison]

    ends = is_small | is_large
    growth = intervals.contrast((matching - subtraction)[0, ends], is_large[ends], scenes[ends])
    ours = f"Its lead at large shifts less that at small ones: {_signed(growth)}"
    yield ["Its lead grows with the camera's move", _NO_FIGURE, ours, _conclusion(growth)]


def _measured(bench: Bench[Any], checkpoints: Sequence[Checkpoint]) -> dict[str, Values]:
    """Of one model, from each of its seeds."""
    examples, judge = bench.examples(), judge_for(None)
    measures: dict[str, list[Sequence[float | None]]] = {CIDER: [], TYPE_RIGHT: [], ON_THE_THING: []}
    for checkpoint in checkpoints:
        answers = list(explain_examples(bench.trainer.model(checkpoint), examples))
        captions = [answer.caption for answer in answers]
        measures[CIDER].append(caption_ciders(captions, [example.captions for example in examples]).tolist())
        if bench.recipe.pictures == 2:
            cases = list(zip(answers, examples, strict=True))
            measures[TYPE_RIGHT].append([bool(judge(answer.words, example).type_right) for answer, example in cases])
            measures[ON_THE_THING].append([share_on_the_change(answer.changed, case.boxes) for answer, case in cases])
    return {name: 100 * np.array(values, np.float64) for name, values in measures.items()}


def _scenes_of(examples: Sequence[Example]) -> intervals.Scenes:
    return np.unique([example.scene for example in examples], return_inverse=True)[1]


def compared(measure: str, better: Values, worse: Values, scenes: intervals.Scenes) -> tuple[str, str]:
    """Our figure, and the conclusion. `better` is of the model that the claim favours."""
    has_a_value = ~np.isnan(better[0])
    better, worse = better[:, has_a_value], worse[:, has_a_value]
    lead = intervals.mean((better - worse).mean(0), scenes[has_a_value])
    ours = f"{measure} {better.mean():.1f} against {worse.mean():.1f}: {_signed(lead)}"
    by_seed = (better - worse).mean(1)
    if len(by_seed) > 1:
        ours += f"; by seed {', '.join(f'{each:+.1f}' for each in by_seed)}"
    seeds_agree = (by_seed > 0).all() or (by_seed < 0).all()
    return ours, _conclusion(lead if seeds_agree else None)


def _signed(estimate: Estimate | None) -> str:
    return f"{estimate.value:+.1f} ({estimate.low:+.1f} to {estimate.high:+.1f})" if estimate else "too few cases"


def _conclusion(lead: Estimate | None) -> str:
    if lead and lead.low > 0:
        return "It holds"
    return "The opposite holds" if lead and lead.high < 0 else "No clear difference"
