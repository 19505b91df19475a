"""Greedy decoding that may begin with forced tokens, and the words that its tokens make."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from heapq import nlargest
from typing import Any

import torch

from captioning.core.events import Progress
from captioning.core.explanation import Rival
from captioning.core.tokens import END_WORD
from captioning.models.hf.decoder import Context, Decoder, Family, Prompt

# ── Tokens and words ──────────────────────────────────────────────────────────────────────────────────────────────────

_RIVALS = 4
_CANDIDATES = 24  # of the likeliest tokens; many only lengthen the word before
Candidates = dict[int, float]  # each one's probability


@dataclass(frozen=True)
class Word:
    text: str
    # Of its tokens, in the answer. A comma or a full stop after it stays in `text` but is not among these,
    # so the probability and the map of "dog." are those of "dog".
    positions: tuple[int, ...]


class Detokenizer:
    def __init__(self, tokenizer: Any, end_tokens: Collection[int]) -> None:
        self._tokenizer = tokenizer
        self.end_tokens = frozenset(end_tokens)

    def tokens_of(self, text: str, last_of_prompt: int | None) -> list[int]:
        """As the model would write it after its prompt: with a space after "Assistant:", without after a new line."""
        starts_a_line = last_of_prompt is None or self.text_of([last_of_prompt])[-1:].isspace()
        lead, separator = ("\n", "") if starts_a_line else (":", " ")
        # Some tokenizers put a space before any text, so it is encoded behind a lead that is then cut off.
        return self._encoded(lead + separator + " ".join(text.split()))[len(self._encoded(lead)) :]

    def words_of(self, tokens: Sequence[int]) -> list[Word]:
        texts = self.text_of(tokens).split()
        positions: list[list[int]] = [[] for _ in texts]
        is_punctuation = []
        before = ""
        for position in range(len(tokens)):
            so_far = self.text_of(tokens[: position + 1])
            added = so_far[len(before) :]
            is_punctuation.append(_is_punctuation(added))
            # A bare space, as before a digit, begins the next word.
            number = len(so_far.split()) - (0 if added.isspace() or not so_far else 1)
            if number < len(texts):
                positions[number].append(position)
            before = so_far

        for number in reversed(range(len(texts))):
            own = positions[number]
            while len(own) > 1 and is_punctuation[own[-1]]:
                own.pop()
            if not own:  # one token held this word and the next
                own.append(positions[number + 1][0] if number + 1 < len(texts) else len(tokens) - 1)
        return [Word(text, tuple(own)) for text, own in zip(texts, positions, strict=True)]

    def rivals_of(self, word: Word, tokens: Sequence[int], candidates: Sequence[Candidates]) -> tuple[Rival, ...]:
        """The likeliest other tokens that would begin a word in its place. One may be only the start of a word."""
        first = word.positions[0]
        previous = list(tokens[max(first - 1, 0) : first])
        before = self.text_of(previous)
        rivals: dict[str, float] = defaultdict(float)
        for token, probability in candidates[first].items():
            if token == tokens[first]:
                continue
            added = self.text_of([*previous, token])[len(before) :]
            begins_a_word = not before.strip() or added[:1].isspace()
            if token in self.end_tokens or added.strip() == ".":
                rivals[END_WORD] += probability
            elif begins_a_word and any(letter.isalnum() for letter in added):
                rivals[added.strip()] += probability
        return tuple(Rival(word, rivals[word]) for word in nlargest(_RIVALS, rivals, key=rivals.__getitem__))

    def text_of(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False))

    def _encoded(self, text: str) -> list[int]:
        """Typed text stays text: "<image>" in it is not the token that stands for a picture."""
        return list(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))


def _is_punctuation(text: str) -> bool:
    marks = text.strip()
    return bool(marks) and all(unicodedata.category(mark).startswith("P") for mark in marks)


# ── Decoding ──────────────────────────────────────────────────────────────────────────────────────────────────────────
# It shows its words as they come, and can be stopped.

USUAL_TOKEN_LIMIT = 512  # enough for several paragraphs


class Answer:
    """Grows by a token at a time. It is the forced tokens, and up to `new_tokens` more."""

    def __init__(self, detokenizer: Detokenizer, forced: Sequence[int], *, new_tokens: int, progress: Progress) -> None:
        self._progress = progress
        self.forced = list(forced)
        self.tokens: list[int] = []  # without the one that ends it
        self.log_probabilities: list[float] = []  # of each token
        self.candidates: list[Candidates] = []  # in each token's place
        self.limit = len(forced) + new_tokens
        self._detokenizer = detokenizer
        self._has_ended = False

    @property
    def is_finished(self) -> bool:
        return self._has_ended or len(self.tokens) == self.limit

    @property
    def is_cut_off(self) -> bool:
        return not self._has_ended and len(self.tokens) > len(self.forced)

    def choose(self, log_probabilities: torch.Tensor) -> int:
        self._progress.stop_if_asked()
        is_forced = len(self.tokens) < len(self.forced)
        token = self.forced[len(self.tokens)] if is_forced else int(log_probabilities.argmax())
        if token in self._detokenizer.end_tokens:
            self._has_ended = True
            return token
        self.tokens.append(token)
        self.log_probabilities.append(float(log_probabilities[token]))
        likeliest = log_probabilities.topk(min(_CANDIDATES, len(log_probabilities)))
        self.candidates.append(dict(zip(likeliest.indices.tolist(), likeliest.values.exp().tolist(), strict=True)))
        if not is_forced:
            self._progress.words = tuple(self._detokenizer.text_of(self.tokens).split())
        return token


@torch.no_grad()
def write_with_decoder(answer: Answer, decoder: Decoder, context: Context) -> None:
    unread = [int(context.prompt.tokens[-1]), *answer.forced][: answer.limit]
    while not answer.is_finished:
        log_probabilities, this_pass = decoder.go_on(context, unread)
        chosen = [answer.choose(row) for row in log_probabilities[0]]
        context = replace(context, memory=this_pass.memory)
        unread = chosen[-1:]


@torch.no_grad()
def write_with_generate(answer: Answer, network: Any, inputs: Any, lead: Sequence[int] = ()) -> None:
    """By the library's own loop. `lead` are the tokens that open every answer, and are no part of it."""
    unwritten = list(lead)

    def choose(_so_far: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        only_the_chosen = torch.full_like(logits, -torch.inf)
        only_the_chosen[0, unwritten.pop(0) if unwritten else answer.choose(logits[0].float().log_softmax(-1))] = 0
        return only_the_chosen

    def is_finished(so_far: torch.Tensor, _logits: object, **_: object) -> torch.Tensor:
        return torch.tensor([answer.is_finished], device=so_far.device)

    limit = len(lead) + answer.limit
    network.generate(**inputs, max_new_tokens=limit, logits_processor=[choose], stopping_criteria=[is_finished])


# ── Holding our decoder to the library ────────────────────────────────────────────────────────────────────────────────

_CHECKED_TOKENS = 3
# The share of probability that may lie elsewhere. Sixteen bits round so coarsely that the order of a sum matters.
_TOLERANCE_IN_FULL, _TOLERANCE_IN_HALF = 0.01, 0.15


@torch.no_grad()
def checked_decoder(network: Any, family: Family, inputs: Any) -> tuple[Decoder, Prompt] | None:
    """With the encoded `inputs`. None, and the network as it was, if it does not give what the library gives."""
    own = network.generate(**inputs, max_new_tokens=_CHECKED_TOKENS, output_logits=True, return_dict_in_generate=True)
    expected = torch.cat(own.logits).float().softmax(-1)
    tokens = own.sequences[0, -len(expected) - 1 : -1].tolist()

    decoder = Decoder(network, family)
    is_in_full = network.dtype == torch.float32 and not decoder.has_fast_passes
    with suppress(AttributeError, IndexError, KeyError, TypeError, ValueError, RuntimeError):  # other insides
        prompt = decoder.encode(inputs)
        nothing = torch.zeros(1, len(prompt.of_pictures), dtype=torch.bool)
        ours, _ = decoder.go_on(decoder.read(prompt, nothing), tokens)
        astray = (ours[0].exp() - expected).abs().sum(-1).max() / 2
        if astray <= (_TOLERANCE_IN_FULL if is_in_full else _TOLERANCE_IN_HALF):
            return decoder, prompt
    decoder.restore()
    return None
