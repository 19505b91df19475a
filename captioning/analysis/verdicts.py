"""What is wrong with one caption, as far as its example's truth can tell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from captioning.core.explanation import Explanation
from captioning.core.grid import Box
from captioning.core.tokens import tokenize
from captioning.datasets.example import Example
from captioning.scenes.claims import judge, kind_of, read_claim, type_mistake
from captioning.scoring.pointing import change_pointing, points_at
from captioning.scoring.wording import thing_marks

SEVERAL = "several"  # the kind of a pair with more than one change
MISTAKES = (
    "missed change",
    "false alarm",
    "wrong type",
    "wrong attribute",
    "wrong relation",
    "ambiguous",
    "unsupported thing",
)
LOOKED = ("looked in the wrong place", "looked right and misnamed")


@dataclass(frozen=True)
class Verdict:
    marks: tuple[bool | None, ...]  # for each word: right, wrong, or None where nothing is known
    mistake: str = ""  # one of MISTAKES, or none found
    said: str = ""  # the kind of change that the caption reports
    named: bool | None = None  # whether the changed thing got its name, where only a name is known


def judge_caption(words: Sequence[str], example: Example) -> Verdict:
    """Another model's word may have capitals and punctuation, so it is judged by its tokens."""
    tokens = [(position, token) for position, word in enumerate(words) for token in tokenize(word)]
    plain = [token for _, token in tokens]
    verdict = judge_change(plain, example) if len(example.pictures) == 2 else _judge_things(plain, example)
    marks: list[bool | None] = [None] * len(words)
    for (position, _), mark in zip(tokens, verdict.marks, strict=True):
        if mark is not None and marks[position] is not False:
            marks[position] = mark
    return replace(verdict, marks=tuple(marks))


def judge_change(words: Sequence[str], example: Example) -> Verdict:
    said = _reported_kind(words)
    if example.truth and said != SEVERAL:
        judgement = judge(words, example.truth)
        return Verdict(judgement.marks, judgement.mistake, said)
    kinds = {_reported_kind(tokenize(caption)) for caption in example.captions}
    true = example.change or (kinds.pop() if len(kinds) == 1 else "")
    by_things = _judge_things(words, example)
    if not true:
        return Verdict(by_things.marks, by_things.mistake, said)
    verb = range(0) if said == SEVERAL else read_claim(words).verb
    marks = tuple((said == true) if n in verb else mark for n, mark in enumerate(by_things.marks))
    named = set(example.thing.split()) <= set(words) if example.thing else None
    misnamed = named is False if example.thing else False in marks
    return Verdict(marks, type_mistake(said, true) or ("wrong attribute" if misnamed else ""), said, named)


def pointing_of(seen: Explanation, example: Example) -> float | None:
    """The share of the things with a known box on which the caption's own maps peak."""
    if seen.changed is not None:
        return change_pointing(seen.changed, example.boxes)
    if seen.spatial is None:
        return None
    boxes_of: dict[str, list[Box]] = {}
    for mention in example.mentions:
        boxes_of.setdefault(tokenize(mention.caption)[mention.stop - 1], []).extend(mention.boxes)
    named = [
        (cells, boxes_of.get(" ".join(tokenize(word)))) for word, cells in zip(seen.words, seen.spatial, strict=True)
    ]
    hits = [points_at(cells, boxes) for cells, boxes in named if boxes]
    return sum(hits) / len(hits) if hits else None


def where_it_looked(seen: Explanation, example: Example) -> str:
    """One of LOOKED for a wrong caption whose true boxes are known; otherwise ""."""
    verdict = judge_caption(seen.words, example)
    if not verdict.mistake:
        return ""
    if seen.changed is not None:
        hit = change_pointing(seen.changed, example.boxes)
        return "" if hit is None else LOOKED[hit >= 0.5]
    if seen.spatial is None:
        return ""
    # A box around the whole field or sky would make every look a right one.
    boxes = [b for mention in example.mentions for b in mention.boxes if (b[2] - b[0]) * (b[3] - b[1]) < 0.5]
    return LOOKED[points_at(seen.spatial[verdict.marks.index(False)], boxes)] if boxes else ""


def _reported_kind(words: Sequence[str]) -> str:
    clauses = [clause.split() for clause in " ".join(words).split(" and ")]
    return SEVERAL if sum(kind_of(clause) not in ("", "none") for clause in clauses) > 1 else kind_of(words)


def _judge_things(words: Sequence[str], example: Example) -> Verdict:
    if not example.captions:
        return Verdict((None,) * len(words))
    marks = thing_marks(words, example.captions)
    return Verdict(marks, "unsupported thing" if False in marks else "")
