"""A published checkpoint's README.md, written from its record alone."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from huggingface_hub import ModelCardData

from captioning.core.checkpoints import METADATA, Metadata
from captioning.core.tokens import SPECIAL
from captioning.models.backbones.specs import backbone_spec
from captioning.models.published import PREFIX
from train.scoring import BEFORE_ADAPTING

CARD = "README.md"


class _Kind(NamedTuple):
    does: str
    pictures: str  # as `explain` takes them
    limit: str


_KINDS = {
    "mvam": _Kind(
        "describes what changed between two pictures, and shows where. It is a Mirrored Viewpoint-Adapted Matching "
        "(M-VAM) model",
        '"before.jpg", "after.jpg"',
        "It needs two pictures from nearly one spot. It can miss a change, or take a move of the camera for one.",
    ),
    "wwt": _Kind(
        "captions a photo, and ties each word to a concept and a region. It is a What and Where the Themes dominate "
        "(WWT) model",
        '"photo.jpg"',
        "It can name a thing that is not there, and give one thing the colour of another.",
    ),
}
# The card shows those of these that were measured. The record has the rest.
_MEANINGS = {
    "BLEU-4": "BLEU-4 counts the runs of up to four words that a caption shares with its references.",
    "CIDEr": "CIDEr does the same with more weight on rare words, and can exceed 100.",
    "CHAIRs": "CHAIRs is the per cent of captions that name a thing which is not there, so lower is better.",
    "type right": "*Type right* is the per cent of pairs whose kind of change is told correctly.",
    "pointing": "*Pointing* is the per cent of maps whose highest cell lies in the thing's box.",
    "pointing (centre cell)": "*Centre cell* is what always pointing at the middle would score.",
}
_TERMS_OF_PUBLIC_DATA = {
    "flickr": "Flickr8k's and Flickr30k's photos are for non-commercial research and education, and so is this model.",
    "coco": "COCO's annotations are under CC BY 4.0, and its photos under Flickr's terms.",
}
_FEW_CASES = 50
_SIGNATURE = "\n<!-- Written by `python -m train publish`. Checksum of the text above: {} -->\n"


def model_card(metadata: Metadata, repository: str, fingerprint: str, licence: str | None) -> str:
    tags = ["image-captioning", "explainability", metadata.model]
    front = ModelCardData(library_name="caption-lens", pipeline_tag="image-to-text", tags=tags, license=licence)
    paragraphs = [
        f"---\n{front.to_yaml()}\n---",
        *_introduction(metadata, repository, fingerprint),
        *_training(metadata),
        *_terms(metadata, licence),
        *_scores(metadata.scores),
        *_limits(metadata),
    ]
    return _signed("\n\n".join(paragraphs) + "\n")


def is_as_written(card: str) -> bool:
    """Whether it can be written anew without losing someone's edits."""
    text, _, _ = card.rpartition(_SIGNATURE.partition("{}")[0])
    return card == _signed(text)


def _signed(text: str) -> str:
    return text + _SIGNATURE.format(hashlib.sha256(text.encode()).hexdigest()[:16])


def _introduction(metadata: Metadata, repository: str, fingerprint: str) -> list[str]:
    kind = _KINDS[metadata.model]
    weights = backbone_spec(metadata.backbone).weights
    on_the_hub = [part.repository for part in getattr(weights, "parts", [weights]) if hasattr(part, "repository")]
    origin = f" ({_listed(on_the_hub)})" if on_the_hub else ""
    return [
        f"# {_text(repository.partition('/')[2])}",
        f"This checkpoint of Caption Lens {kind.does}, of the architecture {_code(metadata.config['architecture'])}. "
        f"It reads pictures through the frozen backbone {_code(metadata.backbone)}{origin}, which is not stored here.",
        "## How to load it",
        "Install Caption Lens, in a version that has this architecture. Then:",
        f'```python\nimport captioning\n\nmodel = captioning.load("{PREFIX}{repository}")\n'
        f"print(model.explain({kind.pictures}).caption)\n```",
        "Or, to see its maps on a page:",
        f"```sh\npython -m captioning app --model {PREFIX}{repository}\n```",
        f"Loading fetches `{METADATA}` and one safetensors file, and runs no code from this repository. "
        f"The model's fingerprint, a checksum of its weights, settings and words, is `{fingerprint}`.",
    ]


def _training(metadata: Metadata) -> list[str]:
    start = metadata.training.get("from")
    facts = {
        "Data": _listed(metadata.data) or "not recorded",
        "Supervision": _text(metadata.supervision) or "not recorded",
        "Started from": _code(start) if start else "fresh weights" if "from" in metadata.training else "not recorded",
        "Command": _code(metadata.command) if metadata.command else "not recorded",
        "Seed": str(metadata.seed),
    }
    return [
        "## Training",
        "\n".join(f"- {name}: {fact}" for name, fact in facts.items()),
        f"`{METADATA}` holds the settings, the vocabulary, and any short checksums of the training pictures, by which "
        "a test set can be checked for overlap. It holds no picture.",
    ]


def _terms(metadata: Metadata, licence: str | None) -> list[str]:
    data = " ".join(metadata.data).lower()
    sentences = [
        f"Its publisher gives it the licence {_code(licence)}." if licence else "Its publisher has named no licence.",
        "The terms of its data and of its backbone apply as well.",
        *(terms for name, terms in _TERMS_OF_PUBLIC_DATA.items() if name in data),
    ]
    return ["## Terms", " ".join(sentences)]


def _scores(scores: Mapping[str, Any]) -> list[str]:
    if not scores:
        return ["## Scores", "It has not been scored."]
    measures = [measure for measure in _MEANINGS if any(measure in values for values in scores.values())]
    rows = [["Data", "Cases", *measures], ["---", *["---:"] * (1 + len(measures))]]
    for name, values in scores.items():
        rows.append([_text(name), _text(values.get("cases", "")), *(_cell(values, measure) for measure in measures)])
    return [
        "## Scores",
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        " ".join([*(_MEANINGS[measure] for measure in measures), f"`{METADATA}` has the other measures."]),
        " ".join(_caveats(scores)),
        *_protocols(scores),
    ]


def _cell(values: Mapping[str, Any], measure: str) -> str:
    if not isinstance(values.get(measure), int | float):
        return "–"
    count = values.get("n", {}).get(measure)
    return f"{values[measure]:.1f}" + (f" (n = {_text(count)})" if count else "")


def _caveats(scores: Mapping[str, Any]) -> list[str]:
    caveats = ["These are the scores of one training run, as its maker measured them."]
    if "val" in scores and BEFORE_ADAPTING not in scores:  # `adapt` keeps its last weights
        caveats.append("The validation split, *val*, may have chosen the weights, so its scores can be too high.")
    if few := [name for name, values in scores.items() if values.get("cases", _FEW_CASES) < _FEW_CASES]:
        caveats.append(f"With fewer than {_FEW_CASES} cases, the scores on {_listed(few)} owe much to chance.")
    return caveats


def _protocols(scores: Mapping[str, Any]) -> list[str]:
    """Each is long, and most sets share theirs."""
    sets_of: dict[str, list[str]] = {}
    for name, values in scores.items():
        if protocol := values.get("protocol"):
            sets_of.setdefault(protocol, []).append(name)
    paragraphs = [f"On {_listed(names)}: {_text(protocol)}" for protocol, names in sets_of.items()]
    return ["### How they were measured", *paragraphs] if paragraphs else []


def _limits(metadata: Metadata) -> list[str]:
    words = len(metadata.vocabulary) - len(SPECIAL)
    limits = [
        "It is for looking into captioning models. It is not fit for describing pictures to people who cannot see "
        "them, for surveillance, or for any decision about a person.",
        _KINDS[metadata.model].limit,
        f"Its vocabulary has {words:,} words, and it repeats the wording and the biases of its training captions.",
        "On pictures unlike its training data it still answers, and can be wrong without a warning.",
    ]
    return ["## Limits", "\n".join(f"- {limit}" for limit in limits)]


def _text(given: object) -> str:
    """On one line, with whatever Markdown would take for markup, a formula or a link escaped."""
    return re.sub(r"[\\`*_\[\]<>|&#~$@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", _one_line(given))


def _code(given: object) -> str:
    """Between more backticks than it holds in a row."""
    line = _one_line(given)
    if "`" not in line:
        return f"`{line}`"
    fence = "`" * (1 + max(map(len, re.findall("`+", line))))
    return f"{fence} {line} {fence}"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(_code, names))


def _one_line(given: object) -> str:
    return " ".join(str(given).split())
