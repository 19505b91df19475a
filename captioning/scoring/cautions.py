"""Captions on which the usual metrics give a number that misleads."""

from collections.abc import Iterator, Sequence

import regex

from captioning.core.tokens import tokenize

_MARK = regex.compile(
    r"<\|?/?(?:s|start|end|bos|eos|sos|pad|endoftext|im_end|end_of_utterance)\|?>|\[(?:cls|sep|pad)\]|\b(?:start|end)seq\b",
    regex.IGNORECASE,
)
# Longer than a word of these scripts, which are written without spaces.
_UNSEGMENTED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]{6}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{16}")


def cautions(predictions: Sequence[str], references: Sequence[Sequence[str]], *, has_own_corpus: bool) -> list[str]:
    """`has_own_corpus`: CIDEr takes its document frequencies from these very references."""
    all_references = [caption for captions in references for caption in captions]
    found = [*_of_captions(predictions, "predictions"), *_of_captions(all_references, "references")]
    if has_own_corpus and len(references) > 1 and (shared := _weightless_reference(references)):
        found.append(
            f"CIDEr gives no weight to words that every image's references have, so matching {shared!r} earns 0. "
            "Score more varied images, or name a larger corpus of references (--corpus)."
        )
    return found


def _of_captions(captions: Sequence[str], kind: str) -> Iterator[str]:
    if marks := [found[0] for found in map(_MARK.search, captions) if found]:
        yield f"{len(marks)} {kind} hold a start or end mark, like {marks[0]}, which counts as a word. Remove them."
    if count := sum(bool(_UNSEGMENTED.search(caption)) for caption in captions):
        yield (
            f"{count} {kind} are written without spaces, so a whole phrase counts as one word and the scores mean "
            "little. Put spaces between the words first."
        )


def _weightless_reference(references: Sequence[Sequence[str]]) -> str | None:
    everywhere = None
    for captions in references:
        words = {word for caption in captions for word in tokenize(caption)}
        everywhere = words if everywhere is None else everywhere & words
        if not everywhere:
            return None
    captions = [caption for captions in references for caption in captions]
    return next((text for text in captions if (words := set(tokenize(text))) and words <= (everywhere or set())), None)
