"""The CIDEr-D reward on one training batch, against pycocoevalcap's."""

from random import Random

import numpy as np
from pycocoevalcap.cider.cider import Cider as TheirCider

from benchmarks.timing import Rows, median_seconds, ratio
from captioning.judges.cider import Cider

PHOTOS, SAMPLES, CORPUS = 24, 4, 8000


def measure() -> Rows:
    rng, frequencies = Random(0), np.cumsum(1 / np.arange(1, 3001)).tolist()

    def caption() -> list[int]:
        return rng.choices(range(3000), cum_weights=frequencies, k=rng.randint(7, 15))

    def text(words: list[int]) -> str:
        return " ".join(map(str, words))

    corpus = [[caption() for _ in range(5)] for _ in range(CORPUS)]
    images = [image for image in rng.sample(range(CORPUS), PHOTOS) for _ in range(SAMPLES)]
    samples = [corpus[image][0][:5] + caption()[:6] for image in images]
    references = {n: [text(words) for words in corpus[image]] for n, image in enumerate(images)}
    said, ours = {n: [text(words)] for n, words in enumerate(samples)}, Cider(corpus)
    slow, fast = median_seconds(lambda n: TheirCider().compute_score(references, said), lambda n: ours(samples, images))
    yield "pycocoevalcap's CIDEr-D ÷ our reward", ratio(slow, fast), "≥ 20"
