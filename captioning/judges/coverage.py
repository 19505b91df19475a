"""How much of a caption a verdict covers. That no mistake was found does not make a caption right."""

from collections.abc import Sequence
from dataclasses import replace

from captioning.core.english.fluency import MOST_JUDGED_WORDS
from captioning.core.english.lexicon import CONTENT_TAGS, Tag
from captioning.core.english.phrases import PICTURE_NOUNS, parse
from captioning.core.english.tagging import Token
from captioning.core.verdict import Verdict

CUT_OFF = "The caption is cut off, as at a limit on its length."
_CLAIMING_NOTHING = frozenset([*PICTURE_NOUNS, "show", "depict", "feature", "capture", "see", "side", "of"])
_MOST_LISTED = 6  # words in a sentence
_FEWEST_CUT_OFF = 20  # words. People leave a short caption without its last full stop
_SENTENCE_ENDS = (".", "!", "?", "…")
_CLOSING_MARKS = "\"'”’)]*_"


def with_coverage(verdict: Verdict, words: Sequence[str], *, is_pair: bool) -> Verdict:
    """A verdict of "right" gets to say what was checked and what was not."""
    if verdict.outcome == "right" and not verdict.is_complete:
        claims = [token for token in parse(words).tokens if _claims_something(token, is_pair)]
        checked = [token for token in claims if any(verdict.marks[position] for position in token.positions)]
        unchecked = [token for token in claims if token not in checked]
        if unchecked or verdict.cut_off:
            parts = {"Confirmed": checked, "Not checked": unchecked}
            verdict = replace(
                verdict, reason=" ".join(f"{name}: {_listed(parts[name])}." for name in parts if parts[name])
            )
        else:
            verdict = replace(verdict, is_complete=True)
    if verdict.cut_off and CUT_OFF not in verdict.reason:
        verdict = replace(verdict, reason=f"{verdict.reason} {CUT_OFF}")
    return verdict


def as_cut_off(verdict: Verdict, words: Sequence[str], *, is_pair: bool) -> Verdict:
    """For a caption whose model says that it reached its limit."""
    if len(words) > MOST_JUDGED_WORDS:
        return replace(verdict, cut_off=True)
    return with_coverage(replace(verdict, cut_off=True, is_complete=False), words, is_pair=is_pair)


def seems_cut_off(words: Sequence[str]) -> bool:
    """Whether a long caption ends its earlier sentences, and not its last. A predictions file tells no more."""
    *earlier, last = (word.rstrip(_CLOSING_MARKS).endswith(_SENTENCE_ENDS) for word in words)
    return len(words) >= _FEWEST_CUT_OFF and any(earlier) and not last


def _claims_something(token: Token, is_pair: bool) -> bool:
    """In a photo, "on" and "behind" claim a relation. In a pair, the word after them carries the place."""
    is_relation = token.tag is Tag.PREPOSITION and not is_pair
    return (token.tag in CONTENT_TAGS or is_relation) and token.lemma not in _CLAIMING_NOTHING


def _listed(tokens: Sequence[Token]) -> str:
    texts = list(dict.fromkeys(token.text for token in tokens))
    listed = ", ".join(f"“{text}”" for text in texts[:_MOST_LISTED])
    return f"{listed} and {len(texts) - _MOST_LISTED} more" if len(texts) > _MOST_LISTED else listed
