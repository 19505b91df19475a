"""Writes the manual's tables from what is shipped: `python -m scripts.write_tables`.

The sources are the checkpoints' scores, the bundled run and the examples' stored answers.
A table stands between the lines <!-- table: NAME --> and <!-- end -->. A test keeps the docs equal to what this writes.
"""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from captioning import load
from captioning.runs.run import Run
from captioning.runs.slices import Filter
from captioning.server.examples import bundled_examples, stored_answer, stored_models

ROOT = Path(__file__).resolve().parent.parent
PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md", ROOT / "docs" / "analysis.md")
_TABLE = re.compile(r"(<!-- table: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)

FLICKR, COCO = "test: Flickr8k", "test: COCO val2014 sample"
TOP, CONTROL = "deletion drop (ten top cells)", "deletion drop (ten random cells)"
Row = tuple[str, str, Sequence[str]]  # a label, a split, and the measures that stand together in its cell

SCENES: list[Row] = [
    ("Change type right", "test", ["type right"]),
    ("… colour / material / add", "test", ["type right (color)", "type right (material)", "type right (add)"]),
    ("… drop / move / distractor", "test", ["type right (drop)", "type right (move)", "type right (none)"]),
    ("… in the quarter with the largest viewpoint shift", "test", ["type right (largest shifts)"]),
    ("… on the look held out of training", "unseen-look", ["type right"]),
    ("… distractors there", "unseen-look", ["type right (none)"]),
    ("… under close, low cameras with heavy occlusion", "close-test", ["type right"]),
    ("… distractors there", "close-test", ["type right (none)"]),
    ("Whole caption true, and fitting only the changed thing", "test", ["caption right"]),
    ("… where the thing has a twin, so that a relation is needed", "test", ["caption right (twins)"]),
    ('A forced "that is" goes on to a true relation', "test", ["forced relation true"]),
    ("Not judged", "test", ["not judged"]),
    ("Pointing / the same for the centre cell", "test", ["pointing", "pointing (centre cell)"]),
    ("Share of the map inside the thing's box", "test", ["map on the thing"]),
    ('"No change" for an emptied map', "test", ["emptied map: no change"]),
    ('"No change" for one picture twice', "test", ["one picture twice: no change"]),
    ("Swapping the pictures reverses an add or a drop", "test", ["swapped add or drop reversed"]),
    ("Fall in word probability: ten top cells deleted / moved", "test", [TOP, CONTROL]),
    ("BLEU-4 / CIDEr", "test", ["BLEU-4", "CIDEr"]),
    ("Real CLEVR-Change: colour change found", "clevr-change", ["type right (color)"]),
    ("Real CLEVR-Change: distractor ignored", "clevr-change", ["type right (none)"]),
]
_ALSO_FOR_THE_PRINTED = (
    "Change type right",
    "… colour / material / add",
    "… drop / move / distractor",
    "… on the look held out of training",
    "Whole caption true, and fitting only the changed thing",
    "Pointing / the same for the centre cell",
    '"No change" for an emptied map',
    "BLEU-4 / CIDEr",
)
_SCENES_BY_LABEL = {row[0]: row for row in SCENES}
PRINTED_SCENES = [_SCENES_BY_LABEL[label] for label in _ALSO_FOR_THE_PRINTED]
PHOTOS: list[Row] = [
    ("Flickr8k: BLEU-4 / METEOR / CIDEr", FLICKR, ["BLEU-4", "METEOR", "CIDEr"]),
    ("… with a mistake", FLICKR, ["with a mistake"]),
    ("… not judged", FLICKR, ["not judged"]),
    (
        "… naming a thing that is in no reference, which is no mistake",
        FLICKR,
        ["captions with a thing in no reference"],
    ),
    ("… a noun's map peaks in its Entities box / the centre cell", FLICKR, ["pointing", "pointing (centre cell)"]),
    ("… a concept word attends most to its own concept", FLICKR, ["own theme dominates"]),
    ("… fall in a noun's probability without ten top / random cells", FLICKR, [TOP, CONTROL]),
    ("… distinct captions", FLICKR, ["distinct captions"]),
    ("COCO: BLEU-4 / METEOR / CIDEr", COCO, ["BLEU-4", "METEOR", "CIDEr"]),
    ("… with a mistake", COCO, ["with a mistake"]),
    ("… not judged", COCO, ["not judged"]),
    ("… with a repeat", COCO, ["with a repeat"]),
    ("… with any content word twice, which need be no mistake", COCO, ["with a content word twice"]),
    ("… CHAIRs", COCO, ["CHAIRs"]),
    ("… CHAIRi", COCO, ["CHAIRi"]),
    ("… the caption's own things: the map peaks in their boxes", COCO, ["pointing (own caption)"]),
    ("Outlines: a word's peak / mass on its thing", "outlines", ["peak on the outline", "mass on the outline"]),
    ("Everyday photos: the thing is named", "names", ["thing named"]),
    ("… things in a caption", "names", ["things in a caption"]),
]
PRINTED_PHOTOS: list[Row] = [
    ("BLEU-4 / METEOR / CIDEr", "test", ["BLEU-4", "METEOR", "CIDEr"]),
    ("With a mistake", "test", ["with a mistake"]),
    ("A noun's map peaks in its Entities box / the centre cell", "test", ["pointing", "pointing (centre cell)"]),
    ("A concept word attends most to its own concept", "test", ["own theme dominates"]),
    ("Fall in a noun's probability without ten top / random cells", "test", [TOP, CONTROL]),
]
REAL_PAIRS: list[Row] = [
    ("Change type right", "real-pairs", ["type right"]),
    ("… pairs without a change are ignored", "real-pairs", ["type right (none)"]),
    ("Pointing / the same for the centre cell", "real-pairs", ["pointing", "pointing (centre cell)"]),
    ('A person or a car is named; "something" does not count', "real-pairs", ["thing named (people and cars)"]),
    ("A household thing is named", "real-pairs", ["thing named (other things)"]),
    ("`vtest.avi`: change type right", "video", ["type right"]),
    ("… pairs without a change are ignored", "video", ["type right (none)"]),
    ("… the person is named", "video", ["thing named"]),
    ("Far-apart viewpoints: ignored / given a notice", "viewpoints", ["type right", "warned"]),
    ("Others' edits: a change in place is told as one", "edited-pairs", ["type right (in place)"]),
    ("… the type of any other change is right", "edited-pairs", ["type right (not in place)"]),
    ("… the thing is named", "edited-pairs", ["thing named"]),
]
EDITED_PAIRS: list[Row] = [
    ("Change type right", "test", ["type right"]),
    ("… of two changes, each clause", "test", ["type right (several)"]),
    ("… viewpoint-only pairs ignored", "test", ["type right (none)"]),
    ("Changes in place, made as training never makes them: type right", "test, in place", ["type right"]),
    ("Not judged", "test", ["not judged"]),
    ("Pointing / the same for the centre cell", "test", ["pointing", "pointing (centre cell)"]),
    ('"No change" for an emptied map', "test", ["emptied map: no change"]),
    ('"No change" for one picture twice', "test", ["one picture twice: no change"]),
    ("Fall in word probability: ten top cells deleted / moved", "test", [TOP, CONTROL]),
]
WARNED = [
    ("mvam-raf", "Our test scenes", "test"),
    ("mvam-raf", "The look held out of training", "unseen-look"),
    ("mvam-raf", "Real CLEVR-Change", "clevr-change"),
    ("mvam-photo", "Our edited test pairs", "test"),
    ("mvam-photo", "Real pairs", "real-pairs"),
    ("wwt-rl", "Flickr8k's test list", FLICKR),
    ("wwt-rl", "The COCO photos", COCO),
    ("wwt-rl", "The everyday photos", "names"),
]
HEADLINES: list[tuple[str, str, Row]] = [
    (
        "M-VAM + RAF",
        "mvam-raf",
        ("Our rendered scenes*: change type right / pointing", "test", ["type right", "pointing"]),
    ),
    (
        "",
        "mvam-raf",
        (
            "50 real CLEVR-Change scenes: colour change found / distractor ignored",
            "clevr-change",
            ["type right (color)", "type right (none)"],
        ),
    ),
    (
        "M-VAM for photos",
        "mvam-photo",
        ("180 photographed pairs*: change type right / thing named", "real-pairs", ["type right", "thing named"]),
    ),
    ("WWT + RL", "wwt-rl", ("Flickr8k's test list: BLEU-4 / CIDEr", FLICKR, ["BLEU-4", "CIDEr"])),
    (
        "",
        "wwt-rl",
        ("Pointing of a noun's map / of the picture's centre", FLICKR, ["pointing", "pointing (centre cell)"]),
    ),
    ("", "wwt-rl", ("300 COCO photos*: captions with a thing that is not there (CHAIRs)", COCO, ["CHAIRs"])),
    ("", "wwt-rl", ("200 everyday photos*: the thing is named", "names", ["thing named"])),
]
README_EXAMPLES = {"What changed between two pictures?": "move", "What is in a photo?": "giraffe"}


def scores_of(checkpoint: str, split: str) -> Any:
    metadata = json.loads((ROOT / "assets" / "checkpoints" / checkpoint / "checkpoint.json").read_bytes())
    return metadata["scores"][split]


def values(checkpoint: str, split: str, measures: Sequence[str]) -> str:
    scores = scores_of(checkpoint, split)
    return " / ".join(f"{scores[measure]:.1f}" for measure in measures)


def count(checkpoints: Sequence[str], split: str, measure: str) -> str:
    """What a measure is over. That may differ between models, as with the captions that were judged."""
    every = [scores_of(checkpoint, split) for checkpoint in checkpoints]
    counts = [scores["n"].get(measure, scores["cases"]) for scores in every]
    return ", ".join(map(str, dict.fromkeys(counts)))


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def comparison(checkpoints: Sequence[str], rows: Sequence[Row]) -> str:
    return markdown(
        ["Measure", *(f"`{checkpoint}`" for checkpoint in checkpoints), "n"],
        (
            [label, *(values(name, split, measures) for name in checkpoints), count(checkpoints, split, measures[0])]
            for label, split, measures in rows
        ),
    )


def examples() -> str:
    """The README's pictures, with what the default model says of each."""
    pictures, captions, titles = [], [], []
    for title, key in README_EXAMPLES.items():
        model = stored_models(key)[0]
        explanation = stored_answer(key, load(model))
        assert explanation, "Run python -m scripts.store_example_answers"
        names = [path.name for path in bundled_examples()[key].example.pictures]
        pictures.append(" ".join(f'<img src="assets/examples/{name}" alt="{name}" height="130">' for name in names))
        captions.append(f"“{explanation.caption}”")
        titles.append(f"{title} (`{model}`)")
    return markdown(titles, [pictures, captions])


def bundled_run() -> str:
    """The figures of the worked example in docs/analysis.md."""
    run = Run(ROOT / "assets" / "runs" / "scenes.run", with_notes=False)
    summary = run.slices.summary(Filter("mvam-raf", against="mvam"))
    slices, curves, against = summary["slices"], summary["deletion"], summary["comparison"]
    habit = summary["habit"]
    assert curves and habit, "The bundled run has no deletion test, or no priors."
    of_wrong, of_true = habit["wrong"].value, habit["true"].value
    misnamed = Filter("mvam-raf", facets=(("mistake", "wrong attribute"),))
    reasons = [run.row(misnamed, n)["reason"] for n in run.slices.ranked(misnamed).tolist()]
    wrong_sizes = sum("thing's size is" in reason for reason in reasons)
    ten = list(curves["deleted"]).index(10)
    whole, deleted, moved = curves["top"][0], curves["top"][ten], curves["random"][ten]
    rows = {
        "Captions with a mistake, %": summary["wrong"],
        "Wrong captions": slices["verdict"]["wrong"]["cases"],
        "… with a wrong attribute / where that is the size": f"{len(reasons)} / {wrong_sizes}",
        **{f"… where the hint is “{cause}”": found["cases"] for cause, found in slices["cause"].items()},
        "Probability left without the pictures, %: wrong / true words": f"{of_wrong:.0f} / {of_true:.0f}",
        "Mean word probability: as it is / ten top cells deleted / moved": f"{whole:.2f} / {deleted:.2f} / {moved:.2f}",
        "Against `mvam`: cases fixed / broken": f"{against['fixed']} / {against['broken']}",
        "… points gained in right captions": against["right"],
    }
    return markdown(["Measure", "`mvam-raf`"], ([label, str(value)] for label, value in rows.items()))


@cache
def tables() -> dict[str, str]:
    warned = (
        [f"`{name}`", label, values(name, split, ["warned"]), count([name], split, "warned")]
        for name, label, split in WARNED
    )
    headlines = ([title, label, values(name, split, measures)] for title, name, (label, split, measures) in HEADLINES)
    return {
        "examples": examples(),
        "bundled-run": bundled_run(),
        "scenes": comparison(["mvam", "mvam-raf"], SCENES),
        "photos": comparison(["wwt", "wwt-rl"], PHOTOS),
        "printed-scenes": comparison(["mvam-printed"], PRINTED_SCENES),
        "printed-photos": comparison(["wwt-printed"], PRINTED_PHOTOS),
        "real-pairs": comparison(["mvam-photo"], REAL_PAIRS),
        "edited-pairs": comparison(["mvam-photo"], EDITED_PAIRS),
        "warnings": markdown(["Model", "Data", "With a notice", "n"], warned),
        "headlines": markdown(["Model", "Measure", "Per cent, or ×100"], headlines),
    }


def with_tables(page: Path) -> str:
    written = tables()
    return _TABLE.sub(lambda found: found[1] + written[found[2]] + found[3], page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_tables(page), encoding="utf-8")
