"""Words ↔ the numbers that a network reads and writes."""

from collections import Counter
from collections.abc import Iterable, Sequence

START, END, UNKNOWN = 0, 1, 2
PAD = START  # never a target, so it can mark the places after a caption's end
SPECIAL = ("<start>", "<end>", "<unk>")
END_WORD = SPECIAL[END]
ARTICLES = ("a", "an", "the")
CONJUNCTION = "and"  # joins the clauses of a change caption
_LONGEST_ENTRY = 3  # words, as in "pair of scissors"

# A caption that stops on one of these has stopped mid-phrase.
DANGLING = frozenset(
    "a an the and or of with in on at to into onto from for is are while his her their its that as".split()
)


class Vocabulary:
    def __init__(self, words: Sequence[str] = SPECIAL) -> None:
        self.words = tuple(words)
        self._numbers = {word: number for number, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self._numbers and word not in SPECIAL

    def extended(self, captions: Iterable[Sequence[str]], min_count: int) -> "Vocabulary":
        """With the captions' frequent new words at the end, so that the old ones keep their numbers."""
        counts = Counter(word for caption in captions for word in caption if word not in self._numbers)
        frequent = [word for word, count in counts.items() if count >= min_count]
        return Vocabulary([*self.words, *sorted(frequent, key=lambda word: (-counts[word], word))])

    def joined(self, words: Iterable[str]) -> list[str]:
        """With several words made one wherever the vocabulary has them as one entry, as it may have "hot dog"."""
        entries: list[str] = []
        for word in words:
            entries.append(word)
            for count in range(min(_LONGEST_ENTRY, len(entries)), 1, -1):
                if (entry := " ".join(entries[-count:])) in self._numbers:
                    entries[-count:] = [entry]
                    break
        return entries

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._numbers[word] if word in self else UNKNOWN for word in words]

    def decode(self, numbers: Iterable[int]) -> list[str]:
        return [self.words[number] for number in numbers]
