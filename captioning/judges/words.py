"""The words that the metrics count, and the captions on which a count would mislead."""

from collections.abc import Iterable, Sequence

import regex

from captioning.core.tokens import tokenize

References = Sequence[Sequence[str]]  # for each image

_MARK = regex.compile(
    r"<\|?/?(?:s|start|end|bos|eos|sos|pad|endoftext|im_end|end_of_utterance)\|?>|\[(?:cls|sep|pad)\]|\b(?:start|end)seq\b",
    regex.IGNORECASE,
)
_HAN_AND_KANA = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_SOUTHEAST_ASIAN = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
# Longer than a word of these scripts, which are written without spaces.
_UNSEGMENTED = regex.compile(rf"{_HAN_AND_KANA}{{6}}|{_SOUTHEAST_ASIAN}{{16}}")
_CHARACTER = regex.compile(rf"(?={_HAN_AND_KANA}|{_SOUTHEAST_ASIAN})\X")  # with its vowel signs


def scored_words(caption: str, *, by_character: bool) -> list[str]:
    """Without start and end marks. `by_character` splits only the scripts that are written without spaces."""
    text = _MARK.sub(" ", caption)
    return tokenize(_CHARACTER.sub(r" \g<0> ", text) if by_character else text)


def is_unsegmented(predictions: Iterable[str], references: References) -> bool:
    """If so, a whole phrase would count as one word, and a caption that is nearly right would score 0."""
    captions = [*predictions, *(caption for of_an_image in references for caption in of_an_image)]
    return any(map(_UNSEGMENTED.search, captions))


def cautions(predictions: Sequence[str], references: References, *, has_own_corpus: bool) -> list[str]:
    """`has_own_corpus`: CIDEr takes its document frequencies from these very references."""
    found = []
    all_references = [caption for captions in references for caption in captions]
    for kind, captions in (("predictions", predictions), ("references", all_references)):
        if marks := [mark[0] for mark in map(_MARK.search, captions) if mark]:
            found.append(f"{len(marks)} {kind} hold a start or end mark, like {marks[0]}, which is not scored.")
    by_character = is_unsegmented(predictions, references)
    if by_character:
        found.append(
            "Some captions are written without spaces, so each character of their script counts as a word. "
            "To score by words, put spaces between the words of all captions."
        )
    if has_own_corpus and len(references) > 1 and (shared := _weightless_reference(references, by_character)):
        found.append(
            f"CIDEr gives no weight to words that every image's references have, so matching {shared!r} earns 0. "
            "Score more varied images, or name a larger corpus of references (--corpus)."
        )
    return found


def _weightless_reference(references: References, by_character: bool) -> str | None:
    def words_of(caption: str) -> set[str]:
        return set(scored_words(caption, by_character=by_character))

    everywhere = None
    for captions in references:
        words = {word for caption in captions for word in words_of(caption)}
        everywhere = words if everywhere is None else everywhere & words
        if not everywhere:
            return None
    captions = [caption for captions in references for caption in captions]
    return next((text for text in captions if (words := words_of(text)) and words <= (everywhere or set())), None)
