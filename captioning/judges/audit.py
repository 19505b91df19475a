"""Puts true and false captions to the judge, and counts how often it gives the verdict that is due.

The captions are made by plain text replacement, which reads none of the judge's own tables.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from captioning.core.example import Example
from captioning.core.verdict import Verdict
from captioning.data.instances import COCO_CLASSES
from captioning.judges.chair import Synonyms
from captioning.judges.references import judge_caption


@dataclass(frozen=True)
class Trial:
    measure: str
    example_id: str
    caption: str
    verdict: Verdict
    is_success: bool


@dataclass(frozen=True)
class Figure:
    """Both shares are per cent of all `trials`, so a caption that is not judged is never counted as caught."""

    measure: str
    success: float
    not_judged: float
    trials: int


def trials_of(examples: Iterable[Example], seed: int = 0, synonyms: Synonyms | None = None) -> Iterator[Trial]:
    """Tries every reference. An example's trials do not depend on which other examples are given."""
    for example in examples:
        rng = Random(f"{seed} {example.id}")
        for number, caption in enumerate(example.captions):
            others = replace(example, captions=example.captions[:number] + example.captions[number + 1 :])
            if caption and len(example.pictures) == 2:
                yield from _pair_trials(caption, example, others, rng)
            elif caption:
                yield from _photo_trials(caption, example, others, rng, synonyms)


def figures_of(trials: Iterable[Trial]) -> list[Figure]:
    """A measure such as "swap caught: colour" also counts towards "swap caught"."""
    groups = defaultdict(list)
    for trial in trials:
        for measure in dict.fromkeys((trial.measure.partition(":")[0], trial.measure)):
            groups[measure].append(trial)
    return [_figure(measure, groups[measure]) for measure in sorted(groups)]


def _photo_trials(
    caption: str, example: Example, others: Example, rng: Random, synonyms: Synonyms | None
) -> Iterator[Trial]:
    for phrasing, text in (("as written", caption), ("in a chat model's phrasing", as_chat(caption, rng))):
        verdict = judge_caption(text.split(), others, synonyms)
        yield Trial(f"a person's caption passes: {phrasing}", example.id, text, verdict, verdict.outcome == "right")
    if swap := with_absent_thing(caption, example, rng):
        text, positions = swap
        verdict = judge_caption(text.split(), others, synonyms)
        is_caught = any(position in verdict.hallucinated for position in positions)
        yield Trial("an absent thing is caught at its word", example.id, text, verdict, is_caught)


def _pair_trials(caption: str, example: Example, others: Example, rng: Random) -> Iterator[Trial]:
    """Spot-the-Diff's sentences each tell another change, so a sentence stays among its own references."""
    if text := reworded_change(caption, rng):
        verdict = judge_caption(text.split(), example)
        yield Trial("a reworded caption is not called wrong", example.id, text, verdict, verdict.outcome != "wrong")
    if others.captions:
        verdict = judge_caption(caption.split(), others)
        yield Trial("a held-out caption is not called wrong", example.id, caption, verdict, verdict.outcome != "wrong")
    for swapped, text in false_changes(caption, example.captions, rng):
        verdict = judge_caption(text.split(), example)
        yield Trial(f"a swap is caught: {swapped}", example.id, text, verdict, verdict.outcome == "wrong")


def _figure(measure: str, trials: Sequence[Trial]) -> Figure:
    successes = sum(trial.is_success for trial in trials)
    unjudged = sum(trial.verdict.outcome == "not judged" for trial in trials)
    return Figure(measure, 100 * successes / len(trials), 100 * unjudged / len(trials), len(trials))


# ── True captions, in other words ─────────────────────────────────────────────────────────────────────────────────────

_CHAT_PHRASINGS = (
    "The image shows {}. It appears calm overall.",
    "In this picture, we can see {}.",
    "This is a photo of {}. The overall mood is relaxed and natural.",
    "Sure! Here is a description of the image: {}.",
    "The photograph captures {}, giving the viewer a sense of everyday life.",
    "It looks like {}. The lighting is soft, and the composition draws attention to the main subject.",
    "**Caption:** {}. Let me know if you would like more detail!",
    "The scene depicts {}. There is no visible text, and the background is slightly out of focus.",
)
_CHANGE_FRAMES = (
    "{}",
    "{}.",
    "It looks like {}.",
    "Comparing the two images, {}.",
    "The main difference is that {}.",
    "{}. Everything else looks the same.",
)
# A phrase, and others that mean the same. {is} and {has} agree with the phrase's own verb.
_PARAPHRASES = {
    r"(is|are) (?:now )?(?:gone|missing|no longer (?:there|present|visible))$|(has|have) disappeared$": (
        "{has} vanished",
        "{has} been removed",
        "{has} been taken away",
        "{is} not there anymore",
        "can no longer be seen",
        "{is} absent from the second image",
        "{is} nowhere to be found",
        "left the scene",
    ),
    r"(has|have) (?:appeared|been added|been newly placed)": (
        "{has} shown up",
        "{has} arrived",
        "{is} now present",
        "can now be seen",
        "{has} been inserted",
        "came into view",
        "{has} turned up",
    ),
    r"\b(?:(?:has|have) )?moved(?= to the (?:left|right)$)": ("shifted", "went", "slid", "was pushed", "travelled"),
    r"(has|have) moved$|\bmoved$|changed its location|(is|are) in a different (?:location|position)": (
        "{has} shifted",
        "{has} been relocated",
        "changed position",
        "{is} somewhere else now",
        "{is} not in the same place",
        "{has} been repositioned",
    ),
    r"(?:changed to|turned|became)(?= (?:red|orange|yellow|green|blue|purple|pink|brown|gray|cyan)\b)": (
        "is now",
        "was painted",
        "has been recolored",
        "changed its colour to",
        "now looks",
    ),
    r"^(?:there is no (?:change|difference)|no change (?:was made|has occurred)|nothing (?:has changed|was modified))$"
    r"|^the (?:scene remains the same|scene is the same as before|two scenes seem identical)$": (
        "the two pictures look alike",
        "I cannot see any difference",
        "everything is unchanged",
        "both images are the same",
        "nothing is different",
        "the scene did not change",
    ),
    r"\bon the left$": ("on the left side", "at the left of the picture", "on the left-hand side"),
    r"\bon the right$": ("on the right side", "at the right of the picture", "on the right-hand side"),
    r"\bin the middle\b": ("in the centre", "in the center"),
    r"\b(?:after|second) (?:image|picture|photo)\b": ("later picture", "2nd photo", "second frame"),
    r"\b(?:before|first) (?:image|picture|photo)\b": ("earlier picture", "1st photo", "original image"),
    r"\bcar\b": ("automobile", "vehicle"),
    r"\bcars\b": ("automobiles", "vehicles"),
    r"\btruck\b": ("lorry", "vehicle"),
    r"\bperson\b": ("individual", "pedestrian"),
    r"\bpeople\b": ("persons", "folks", "pedestrians"),
    r"\bman\b": ("guy", "gentleman", "person"),
    r"\bwoman\b": ("lady", "person"),
    r"\bchild\b": ("kid", "youngster"),
    r"\bdog\b": ("puppy", "hound", "animal"),
    r"\bbike\b": ("bicycle", "cycle"),
    r"\bmotorcycle\b": ("motorbike",),
    r"\bgr[ae]y\b": ("gray", "grey"),
    r"\bpurple\b": ("violet",),
}


def as_chat(caption: str, rng: Random) -> str:
    sentence = caption.rstrip(" .")
    return rng.choice(_CHAT_PHRASINGS).format(sentence[:1].lower() + sentence[1:])


def reworded_change(caption: str, rng: Random) -> str | None:
    """With every phrase replaced that has a paraphrase; None if there is no such phrase."""
    clauses = caption.split(" and ")
    for pattern, paraphrases in _PARAPHRASES.items():
        clauses = [_paraphrased(clause, pattern, rng.choice(paraphrases)) for clause in clauses]
    reworded = " and ".join(clauses)
    return None if reworded == caption else rng.choice(_CHANGE_FRAMES).format(reworded)


def _paraphrased(clause: str, pattern: str, paraphrase: str) -> str:
    def agreeing(match: re.Match[str]) -> str:
        is_plural = "are" in match.groups() or "have" in match.groups()
        return paraphrase.format_map({"is": "are", "has": "have"} if is_plural else {"is": "is", "has": "has"})

    return re.sub(pattern, agreeing, clause)


# ── False captions ────────────────────────────────────────────────────────────────────────────────────────────────────

# Everyday names for some of COCO's classes, beside the class's own. An absent thing is called by any of its names.
_EVERYDAY_NAMES = {
    "person": ("man", "woman", "boy", "girl", "child", "lady", "guy", "player", "pedestrian"),
    "bicycle": ("mountain bike",),
    "car": ("taxi", "sedan", "jeep"),
    "motorcycle": ("motorbike", "moped"),
    "airplane": ("plane", "jet", "airliner"),
    "bus": ("school bus",),
    "train": ("locomotive",),
    "truck": ("lorry", "pickup truck"),
    "boat": ("canoe", "sailboat", "ferry"),
    "fire hydrant": ("hydrant",),
    "bird": ("pigeon", "seagull", "parrot"),
    "cat": ("kitten", "tabby"),
    "dog": ("puppy", "terrier", "poodle"),
    "horse": ("pony", "stallion"),
    "sheep": ("lamb", "ewe"),
    "cow": ("bull", "ox"),
    "bear": ("grizzly", "polar bear"),
    "backpack": ("rucksack",),
    "umbrella": ("parasol",),
    "handbag": ("purse",),
    "tie": ("necktie",),
    "sports ball": ("ball", "soccer ball"),
    "baseball bat": ("bat",),
    "tennis racket": ("racket", "racquet"),
    "cup": ("mug", "teacup"),
    "sandwich": ("hamburger", "burger"),
    "hot dog": ("hotdog",),
    "donut": ("doughnut",),
    "cake": ("cupcake", "cheesecake"),
    "chair": ("armchair", "recliner"),
    "couch": ("sofa",),
    "dining table": ("table",),
    "tv": ("television",),
    "remote": ("remote control",),
    "cell phone": ("phone", "smartphone"),
    "oven": ("stove",),
    "refrigerator": ("fridge",),
}
# A changed thing is swapped for one of another family.
_FAMILIES = (
    "person people man men woman women child children boy girl guy lady pedestrian pedestrians someone group",
    "car cars truck trucks van suv vehicle vehicles bus sedan pickup",
    "dog",
    "horse",
    "bird",
    "bike bicycle motorcycle",
    "boat",
    "ball",
)
_NEW_THINGS = ("man", "woman", "car", "truck", "dog", "horse", "bird", "bicycle", "boat", "ball")
_COLORS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "white", "black", "gray", "grey", "silver")
_NEW_COLORS = ("red", "yellow", "green", "blue", "purple", "white", "black")
# For each kind of change: how captions tell it, and how a swap does.
_KINDS = {
    "add": (r"(?:has|have) (?:appeared|been added|been newly placed)", "has appeared"),
    "drop": (
        r"(?:is|are) (?:now )?(?:gone|missing|no longer (?:there|present|visible))|ha(?:s|ve) disappeared",
        "is gone",
    ),
    "move": (r"(?:(?:has|have) )?moved|changed its location|(?:is|are) in a different (?:location|position)", "moved"),
    "color": (rf"(?:changed to|turned|became) (?:{'|'.join(_COLORS)})", "turned green"),
}
_PICTURE = r"(?:hand )?(?:side )?(?:image|picture|photo|pic|frame)"
# "Left" and "right" as a direction or a place: not the verb, and not the name of a picture.
_NOT_AFTER_A_PICTURE = "(?<!image on )(?<!picture on )(?<!photo on )"
_SIDE = re.compile(rf"{_NOT_AFTER_A_PICTURE}\b(?:the|upper|lower|top|bottom|far) (left|right)\b(?! {_PICTURE})")


def with_absent_thing(caption: str, example: Example, rng: Random) -> tuple[str, range] | None:
    """A labelled thing's name is replaced by an absent one's. None if no labelled thing is named."""
    named, absent = named_labels(caption, example), absent_classes(example)
    if not named or not absent:
        return None
    _, span = rng.choice(named)
    return with_name_at(caption, span, rng.choice(_names(rng.choice(absent))))


def named_labels(caption: str, example: Example) -> list[tuple[str, tuple[int, int]]]:
    """Each mention of a labelled class, with its place among the caption's characters."""
    label_of = {name: instance.name for instance in example.instances or () for name in _names(instance.name)}
    found = _pattern(label_of).finditer(caption) if label_of else ()
    return [(label_of.get(match[0].lower()) or label_of[match[0].lower()[:-1]], match.span()) for match in found]


def absent_classes(example: Example) -> list[str]:
    """Those that were looked for, and are neither labelled nor in any caption."""
    there = {*example.unlisted_classes, *(instance.name for instance in example.instances or ())}
    written = " ".join(example.captions)
    return [label for label in COCO_CLASSES if label not in there and not _pattern(_names(label)).search(written)]


def with_name_at(caption: str, span: tuple[int, int], name: str) -> tuple[str, range]:
    """The new caption, and the name's positions among its words."""
    first = len(f"{caption[: span[0]]}{name.split()[0]}".split()) - 1
    return _replaced(caption, span, name), range(first, first + len(name.split()))


def false_changes(caption: str, references: Sequence[str], rng: Random) -> Iterator[tuple[str, str]]:
    """What was swapped, and the false caption. A swap that some reference may make true is left out."""
    swaps = {"kind": _other_kind, "thing": _other_thing, "color": _other_color, "direction": _other_direction}
    for name, swap in swaps.items():
        if swapped := swap(caption, references, rng):
            yield name, swapped


def _other_kind(caption: str, references: Sequence[str], rng: Random) -> str | None:
    told = {
        kind: match for kind, (pattern, _) in _KINDS.items() if (match := re.search(rf"\b(?:{pattern})\b", caption))
    }
    if not told:
        return None
    kind = rng.choice(list(told))
    families = [_pattern(family.split()) for family in _FAMILIES if _pattern(family.split()).search(caption)]
    other_changes = [text for text in references if not re.search(_KINDS[kind][0], text)]
    if any(family.search(text) for family in families for text in other_changes):
        return None
    new_kinds = [other for other in _KINDS if other not in told]
    return _replaced(caption, told[kind].span(), _KINDS[rng.choice(new_kinds)][1]) if new_kinds else None


def _other_thing(caption: str, references: Sequence[str], rng: Random) -> str | None:
    old = _pattern(" ".join(_FAMILIES).split()).search(caption)
    written = " ".join(references)
    unnamed = " ".join(family for family in _FAMILIES if not _pattern(family.split()).search(written)).split()
    new_things = [thing for thing in _NEW_THINGS if thing in unnamed]
    return _replaced(caption, old.span(), rng.choice(new_things)) if old and new_things else None


def _other_color(caption: str, references: Sequence[str], rng: Random) -> str | None:
    old = _pattern(_COLORS).search(caption)
    new_colors = [color for color in _NEW_COLORS if not _pattern([color]).search(" ".join(references))]
    return _replaced(caption, old.span(), rng.choice(new_colors)) if old and new_colors else None


def _other_direction(caption: str, references: Sequence[str], rng: Random) -> str | None:
    if not (old := _SIDE.search(caption)):
        return None
    new = "left" if old[1] == "right" else "right"
    if any(_pattern([new]).search(text) for text in references):
        return None
    return _replaced(caption, old.span(1), new)


def _names(label: str) -> tuple[str, ...]:
    return (label, *_EVERYDAY_NAMES.get(label, ()))


def _pattern(names: Iterable[str]) -> re.Pattern[str]:
    """Any of `names` as whole words, singular or with an s; the longest first."""
    ordered = sorted(names, key=lambda name: (-len(name), name))
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, ordered))})s?\b", re.IGNORECASE)


def _replaced(caption: str, span: tuple[int, int], new: str) -> str:
    return f"{caption[: span[0]]}{new}{caption[span[1] :]}"
