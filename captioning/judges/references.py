"""The judge by references. It goes by what the example knows, never by the model or the picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from captioning.core.english.fluency import MOST_JUDGED_WORDS
from captioning.core.english.lexicon import Tag
from captioning.core.english.phrases import parse
from captioning.core.example import Example
from captioning.core.pictures import Picture
from captioning.core.verdict import Verdict, unsure, verdict_from, wrong
from captioning.judges.chair import Synonyms
from captioning.judges.changes.pairs import judge_pair
from captioning.judges.changes.scenes import is_template, judge_scene, judge_template
from captioning.judges.coverage import seems_cut_off, with_coverage
from captioning.judges.photos import has_chair, judge_photo

JUDGE_VERSION = 4  # raise it when verdicts change, so that stored ones are made again


@dataclass(frozen=True)
class ReferenceJudge:
    """Checks a caption against the example's references, its labelled things, and its true change."""

    synonyms: Synonyms | None = None  # for CHAIR; None takes our own

    @property
    def fingerprint(self) -> str:
        version = f"references-{JUDGE_VERSION}"
        return f"{version}-{self.synonyms.checksum}" if self.synonyms else version

    def __call__(self, words: Sequence[str], example: Example, pictures: Sequence[Picture] = ()) -> Verdict:
        return judge_caption(words, example, self.synonyms)


def judge_caption(words: Sequence[str], example: Example, synonyms: Synonyms | None = None) -> Verdict:
    """`words` are a model's words as it shows them."""
    if example.truth and is_template(words):
        return judge_template(words, example.truth)
    if len(words) > MOST_JUDGED_WORDS:
        return _not_judged(
            len(words), f"The caption is longer than the {MOST_JUDGED_WORDS} words that the judge reads."
        )
    caption = parse(words)
    if all(token.tag is Tag.PUNCTUATION for token in caption.tokens):
        return _empty(len(words), example, synonyms)
    if not caption.is_english:
        return _not_judged(len(words), "The caption is not in English, and only English is judged.")
    if example.truth:
        verdict = judge_scene(words, example.truth)
    elif len(example.pictures) == 2:
        verdict = judge_pair(words, example)
    else:
        verdict = judge_photo(caption, len(words), example, synonyms)
    return with_coverage(replace(verdict, cut_off=seems_cut_off(words)), words, is_pair=len(example.pictures) == 2)


def _not_judged(length: int, reason: str) -> Verdict:
    return verdict_from([], length, unsure((), reason))


def _empty(length: int, example: Example, synonyms: Synonyms | None) -> Verdict:
    """It mentions no object, names no changed thing, and reports no kind of change."""
    finding = wrong((), "empty caption", "The caption is empty.")
    return replace(
        verdict_from([finding], length, finding),
        chair=judge_photo(parse([]), 0, example, synonyms).chair if has_chair(example) else None,
        type_right=False if len(example.pictures) == 2 else None,
        named=False if example.thing else None,
    )
