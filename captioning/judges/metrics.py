"""BLEU, METEOR, ROUGE-L, CIDEr and SPICE by pycocoevalcap's scorers, ×100."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import regex
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider as ReferenceCider
from pycocoevalcap.rouge.rouge import Rouge

from captioning.core.tokens import tokenize
from captioning.judges import java
from captioning.judges.cider import Cider, Numbering, Reals

References = Sequence[Sequence[str]]  # for each image
DEFAULT_METRICS = ("BLEU", "METEOR", "ROUGE-L", "CIDEr")
PROTOCOL = (
    "pycocoevalcap's scorers on lower-case Penn Treebank tokens without punctuation, ×100. "
    "BLEU and METEOR are corpus scores; CIDEr is CIDEr-D, with document frequencies from {corpus}."
)


@dataclass
class Scores:
    values: dict[str, float] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # metric → why
    protocol: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)  # for a rate, what it is over
    cautions: list[str] = field(default_factory=list)  # why a score may not mean what it seems to

    def to_dict(self) -> dict[str, object]:
        protocol = " ".join([*self.protocol, *self.cautions])
        return {**self.values, "n": self.counts, "skipped": self.skipped, "protocol": protocol}

    def lines(self) -> list[str]:
        width = max(map(len, [*self.values, *self.skipped]), default=0)
        lines = []
        for name, value in self.values.items():
            shown = str(value) if isinstance(value, int) else f"{value:.2f}"
            over = f"  (n = {self.counts[name]})" if name in self.counts else ""
            lines.append(f"{name:<{width}}  {shown}{over}")
        lines += [f"{name:<{width}}  skipped: {why}" for name, why in self.skipped.items()]
        return [*lines, "", *self.protocol]


def score_captions(
    predictions: Sequence[str],
    references: References,
    *,
    metrics: Collection[str] = DEFAULT_METRICS,
    corpus: tuple[str, References] | None = None,
    groups: dict[str, list[int]] | None = None,
) -> Scores:
    """`corpus` names and holds other references, to take CIDEr's document frequencies from.

    Each of `groups` (name → positions) also gets its own CIDEr, METEOR and SPICE, as "CIDEr (name)".
    """
    words_of = partial(_scored_words, by_character=_is_unsegmented(predictions, references))
    said = [" ".join(words_of(caption)) for caption in predictions]
    truths = [[" ".join(words_of(caption)) for caption in captions] for captions in references]
    gts, res = dict(enumerate(truths)), {n: [caption] for n, caption in enumerate(said)}
    subsets = {"": list(range(len(said))), **{f" ({name})": group for name, group in (groups or {}).items()}}
    scores = Scores(protocol=[PROTOCOL.format(corpus=corpus[0] if corpus else "the scored references")])
    scores.cautions = _cautions(predictions, references, has_own_corpus=corpus is None)
    seconds = 180 + len(said) / 10

    def add(metric: str, values: Sequence[float]) -> None:
        scores.values |= {metric + name: 100 * float(value) for name, value in zip(subsets, values, strict=True)}

    def add_means(metric: str, each: Sequence[float] | Reals) -> None:
        add(metric, [np.asarray(each)[group].mean() for group in subsets.values()])

    if "BLEU" in metrics:
        bleu = Bleu(4).compute_score(gts, res, verbose=0)[0]
        scores.values |= {f"BLEU-{n}": 100 * value for n, value in enumerate(bleu, 1)}
    if "METEOR" in metrics:
        try:
            add("METEOR", java.meteor(said, truths, list(subsets.values()), seconds))
        except java.Unavailable as why:
            scores.skipped["METEOR"] = str(why)
    if "ROUGE-L" in metrics:
        scores.values["ROUGE-L"] = 100 * float(Rouge().compute_score(gts, res)[0])
    if "CIDEr" in metrics:
        if len(corpus[1] if corpus else truths) < 2 or not any(map(any, truths)):
            scores.skipped["CIDEr"] = "one image gives no document frequencies; name a corpus of references (--corpus)"
        elif corpus:
            add_means("CIDEr", caption_ciders(predictions, references, corpus[1]))
        else:
            add_means("CIDEr", ReferenceCider().compute_score(gts, res)[1])
    if "SPICE" in metrics:
        try:
            add_means("SPICE", java.spice(said, truths, 20 * seconds))
        except java.Unavailable as why:
            scores.skipped["SPICE"] = str(why)
    return scores


def caption_ciders(predictions: Sequence[str], references: References, corpus: References | None = None) -> Reals:
    """Each caption's CIDEr-D, 0–10. Rank by this: sentence BLEU-4 is near 0 for a perfect short caption."""
    words_of = partial(_scored_words, by_character=_is_unsegmented(predictions, references))
    if not all(
        any(words_of(text) for texts in images for text in texts) for images in (references, corpus or references)
    ):
        return np.zeros(len(predictions))
    numbering = Numbering()

    def encoded(images: References) -> list[list[list[int]]]:
        return [[numbering.encode(words_of(caption)) for caption in captions] for captions in images]

    cider = Cider(encoded(references), encoded(corpus) if corpus else None)
    return cider(encoded([predictions])[0], range(len(predictions)))


# ── The words that are counted, and the captions on which a count would mislead ───────────────────────────────────────

_MARK = regex.compile(
    r"<\|?/?(?:s|start|end|bos|eos|sos|pad|endoftext|im_end|end_of_utterance)\|?>|\[(?:cls|sep|pad)\]|\b(?:start|end)seq\b",
    regex.IGNORECASE,
)
_HAN_AND_KANA = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_SOUTHEAST_ASIAN = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
# Longer than a word of these scripts, which are written without spaces.
_UNSEGMENTED = regex.compile(rf"{_HAN_AND_KANA}{{6}}|{_SOUTHEAST_ASIAN}{{16}}")
_CHARACTER = regex.compile(rf"(?={_HAN_AND_KANA}|{_SOUTHEAST_ASIAN})\X")  # with its vowel signs


def _scored_words(caption: str, *, by_character: bool) -> list[str]:
    """Without start and end marks. `by_character` splits only the scripts that are written without spaces."""
    text = _MARK.sub(" ", caption)
    return tokenize(_CHARACTER.sub(r" \g<0> ", text) if by_character else text)


def _is_unsegmented(predictions: Iterable[str], references: References) -> bool:
    """If so, a whole phrase would count as one word, and a caption that is nearly right would score 0."""
    captions = [*predictions, *(caption for of_an_image in references for caption in of_an_image)]
    return any(map(_UNSEGMENTED.search, captions))


def _cautions(predictions: Sequence[str], references: References, *, has_own_corpus: bool) -> list[str]:
    """`has_own_corpus`: CIDEr takes its document frequencies from these very references."""
    found = []
    all_references = [caption for captions in references for caption in captions]
    for kind, captions in (("predictions", predictions), ("references", all_references)):
        if marks := [mark[0] for mark in map(_MARK.search, captions) if mark]:
            found.append(f"{len(marks)} {kind} hold a start or end mark, like {marks[0]}, which is not scored.")
    by_character = _is_unsegmented(predictions, references)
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
        return set(_scored_words(caption, by_character=by_character))

    everywhere = None
    for captions in references:
        words = {word for caption in captions for word in words_of(caption)}
        everywhere = words if everywhere is None else everywhere & words
        if not everywhere:
            return None
    captions = [caption for captions in references for caption in captions]
    return next((text for text in captions if (words := words_of(text)) and words <= (everywhere or set())), None)
