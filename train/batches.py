"""Training examples as numbers, and the batch of each step: a pure function of the seed and the step."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from torch import Tensor

from captioning.core.decoding import padded
from captioning.core.devices import to_device
from captioning.core.example import Example
from captioning.core.tokens import END, UNKNOWN, Vocabulary, tokenize
from captioning.judges.cider import Cider, Numbering
from train.features import Features
from train.settings import Schedule


class Corpus:
    """The training split. Words outside the vocabulary keep numbers of their own, above it, for the reward's sake."""

    def __init__(self, examples: Sequence[Example], vocabulary: Vocabulary, features: Features, max_words: int) -> None:
        self.examples, self.vocabulary, self.features, self.max_words = examples, vocabulary, features, max_words
        numbering = Numbering({word: number for number, word in enumerate(vocabulary.words)})
        encode = lru_cache(2**16)(lambda caption: numbering.encode(vocabulary.joined(tokenize(caption))))
        self.references = [[encode(caption) for caption in example.captions] for example in examples]
        groups: dict[str | int, dict[frozenset[str], list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, example in enumerate(examples):
            groups[example.group or index][frozenset(map(features.key, example.pictures))].append(index)
        # The encoder is mirrored, so a pair and its reverse teach it the same: a step takes one of the two.
        self.groups = [list(group.values()) for group in groups.values()]

    @cached_property
    def cider(self) -> Cider:
        """With the end counted as a word, or captions learn to stop at "with a"."""
        return Cider([[[*reference, END] for reference in references] for references in self.references])

    def targets(self, reference: list[int]) -> list[int]:
        words = [word if word < len(self.vocabulary) else UNKNOWN for word in reference]
        return [*words, END][: self.max_words + 1]

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.vocabulary.words).encode())
        for example in self.examples:
            digest.update(repr(([*map(self.features.key, example.pictures)], example.captions, example.boxes)).encode())
        return digest.hexdigest()


@dataclass(frozen=True)
class Batch:
    indices: list[int]  # into the corpus
    features: Tensor  # [pictures, 197, channels], each picture once
    pictures: Tensor  # [examples, 1 or 2], into `features`
    targets: Tensor  # [examples, captions, steps], with END and then PAD
    share: float  # turns a sum over these examples into this process's part of the whole step's mean
    seed: tuple[int, int]

    def generators(self, purpose: int) -> list[np.random.Generator]:
        """One for each example, so that what is drawn does not depend on how a step is split between processes."""
        return [np.random.default_rng([*self.seed, index, purpose]) for index in self.indices]

    def uniform(self, purpose: int, *shape: int) -> Tensor:
        drawn = np.stack([rng.random(shape, np.float32) for rng in self.generators(purpose)])
        return to_device(drawn, self.features.device)


class Batches:
    def __init__(self, corpus: Corpus, schedule: Schedule, seed: int, rank: int = 0, processes: int = 1) -> None:
        self.corpus, self.schedule, self.seed, self.rank, self.processes = corpus, schedule, seed, rank, processes
        self.size = min(max(schedule.batch, processes), len(corpus.groups))
        self.per_epoch = len(corpus.groups) // self.size
        self.steps = max(1, round(schedule.epochs * self.per_epoch))
        self._longest = np.array([max(map(len, corpus.references[group[0][0]])) for group in corpus.groups])
        self._order = lru_cache(2)(self._shuffled)

    def _shuffled(self, epoch: int) -> list[list[int]]:
        """Groups with captions of like length go together, which saves a third of the work on padding."""
        rng = np.random.default_rng([self.seed, epoch])
        order = rng.permutation(len(self.corpus.groups))[: self.per_epoch * self.size]
        for start in range(0, len(order), 8 * self.size):
            stretch = order[start : start + 8 * self.size]
            stretch[:] = stretch[np.argsort(self._longest[stretch], kind="stable")]
        rows: list[list[int]] = rng.permutation(order.reshape(-1, self.size)).tolist()
        return rows

    def _some_of(self, group: int, rng: np.random.Generator) -> list[list[int]]:
        members, most = self.corpus.groups[group], self.schedule.of_a_group
        return [members[n] for n in rng.permutation(len(members))[:most]] if most else members

    def __call__(self, step: int) -> Batch:
        return self.fetch(step)()

    def fetch(self, step: int) -> Callable[[], Batch]:
        """Does all the work but moving the batch to the device, which is left to what it returns."""
        corpus, rng = self.corpus, np.random.default_rng([self.seed, step, 0])
        groups = self._order(step // self.per_epoch)[step % self.per_epoch]
        everyone = [same[rng.integers(len(same))] for group in groups for same in self._some_of(group, rng)]
        picks = [np.resize(rng.permutation(len(corpus.references[n])), self.schedule.captions) for n in everyone]
        mine = slice(self.rank * len(everyone) // self.processes, (self.rank + 1) * len(everyone) // self.processes)
        indices = everyone[mine]
        captions = [
            corpus.targets(corpus.references[n][k]) for n, ks in zip(indices, picks[mine], strict=True) for k in ks
        ]
        paths = list(dict.fromkeys(path for n in indices for path in corpus.examples[n].pictures))
        place = {path: n for n, path in enumerate(paths)}
        fetched = corpus.features.fetch(paths)
        places = [[place[path] for path in corpus.examples[n].pictures] for n in indices]
        share = self.processes / len(everyone)

        def on_the_device() -> Batch:
            features = fetched()
            pictures = to_device(places, features.device)
            targets = padded(captions, features.device).unflatten(0, (len(indices), -1))
            return Batch(indices, features, pictures, targets, share, (self.seed, step))

        return on_the_device
