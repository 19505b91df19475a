"""BLEU, METEOR, ROUGE-L, CIDEr and SPICE by pycocoevalcap's scorers, ×100."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider as ReferenceCider
from pycocoevalcap.rouge.rouge import Rouge

from captioning.judges import java
from captioning.judges.cider import Cider, Numbering, Reals
from captioning.judges.words import cautions, is_unsegmented, scored_words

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
    references: Sequence[Sequence[str]],
    *,
    metrics: Collection[str] = DEFAULT_METRICS,
    corpus: tuple[str, Sequence[Sequence[str]]] | None = None,
    groups: dict[str, list[int]] | None = None,
) -> Scores:
    """`corpus` names and holds other references, to take CIDEr's document frequencies from.

    Each of `groups` (name → positions) also gets its own CIDEr, METEOR and SPICE, as "CIDEr (name)".
    """
    words_of = partial(scored_words, by_character=is_unsegmented(predictions, references))
    said = [" ".join(words_of(caption)) for caption in predictions]
    truths = [[" ".join(words_of(caption)) for caption in captions] for captions in references]
    gts, res = dict(enumerate(truths)), {n: [caption] for n, caption in enumerate(said)}
    subsets = {"": list(range(len(said))), **{f" ({name})": group for name, group in (groups or {}).items()}}
    scores = Scores(protocol=[PROTOCOL.format(corpus=corpus[0] if corpus else "the scored references")])
    scores.cautions = cautions(predictions, references, has_own_corpus=corpus is None)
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


def caption_ciders(
    predictions: Sequence[str], references: Sequence[Sequence[str]], corpus: Sequence[Sequence[str]] | None = None
) -> Reals:
    """Each caption's CIDEr-D, 0–10. Rank by this: sentence BLEU-4 is near 0 for a perfect short caption."""
    words_of = partial(scored_words, by_character=is_unsegmented(predictions, references))
    if not all(
        any(words_of(text) for texts in images for text in texts) for images in (references, corpus or references)
    ):
        return np.zeros(len(predictions))
    numbering = Numbering()

    def encoded(images: Sequence[Sequence[str]]) -> list[list[list[int]]]:
        return [[numbering.encode(words_of(caption)) for caption in captions] for captions in images]

    cider = Cider(encoded(references), encoded(corpus) if corpus else None)
    return cider(encoded([predictions])[0], range(len(predictions)))
