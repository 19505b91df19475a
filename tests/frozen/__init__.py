"""Small checkpoints with seeded random weights, and what they answered in float32 when first shipped.

There is one for each architecture, for mixtures of their parts, and for each backbone that can be downloaded.
`python -m tests.frozen NAME` stores the answers of a new one. Never store an old one's again.
"""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from captioning import ChangeCaptioner, Perturbation, ThemeCaptioner, load_image

FROZEN = Path(__file__).parent
NAMES = sorted(path.parent.name for path in FROZEN.glob("*/checkpoint.json"))
PAIR = FROZEN / "before.png", FROZEN / "after.png"
FIELDS = ("words", "probabilities", "changed", "drawn", "attention", "spatial", "concepts", "detected")

_AFTER = load_image(PAIR[1])
_TWO_BLOBS = np.zeros((2, 14, 14))
_TWO_BLOBS[0, 3:5, 4:6], _TWO_BLOBS[1, 9:11, 7:10] = 1, 0.6
PAIR_QUESTIONS = {
    "plain": {},
    "beam": {"beam": 3},
    "emptied": {"changed": np.zeros((2, 14, 14))},
    "painted": {"changed": _TWO_BLOBS},
    "perturbed": {"perturb": Perturbation(0.2, 0.3, seed=5)},
    "forced": {"caption": "the dog is gone and a zebra moved"},
    "started": {"prefix": "a woman"},
    "panned": {"after": _AFTER.crop((26, 9, 120, 72))},
    "mirrored": {"after": _AFTER.transpose(Image.Transpose.FLIP_LEFT_RIGHT)},
}
PHOTO_QUESTIONS = {
    "plain": {},
    "greedy": {"beam": 1},
    "switched": {"concepts": {"dogs": 0.0, "runs": 1.0}},
    "faint": {"concepts": {"dog": 1e-4, "ball": 1e-6, "grass": 1e-5, "runs": 0.0}},
    "hidden": {"hidden": np.tri(14)},
    "forced": {"caption": "a red zebra runs with a ball"},
    "started": {"prefix": "dogs on"},
}


def answers(name):
    """Arrays by "question/field". A real backbone is slow, so a checkpoint that runs one gets a single question."""
    stored = json.loads((FROZEN / name / "checkpoint.json").read_text())
    if stored["model"] == "mvam":
        model, questions = ChangeCaptioner.load(FROZEN / name), PAIR_QUESTIONS
        pictures = {"before": PAIR[0], "after": PAIR[1]}
    else:
        model, questions = ThemeCaptioner.load(FROZEN / name), PHOTO_QUESTIONS
        pictures = {"photo": PAIR[0]}
    asked = list(questions)
    if stored["backbone"] != "random" and not stored.get("nouns"):  # open nouns need SigLIP, and have one photo
        asked = ["plain"]
    elif stored["config"].get("names"):
        asked = ["painted"]
    found = {}
    for question in asked:
        explanation = model.explain(**pictures | questions[question])
        fields = {field: getattr(explanation, field, None) for field in FIELDS}
        found |= {f"{question}/{field}": np.array(value) for field, value in fields.items() if value is not None}
        found[f"{question}/rivals"] = np.array([[chance for _, chance in rivals] for rivals in explanation.rivals], "f")
    return found
