"""Greedy decoding that may begin with forced tokens, shows its words as they come, and can be stopped."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from captioning.core.watching import show_words, stop_if_asked
from captioning.models.hf.decoder import Context, Decoder
from captioning.models.hf.words import Speller

MAX_NEW_TOKENS = 64


class Answer:
    """Grows by a token at a time. With `is_whole`, it is the forced tokens and no more."""

    def __init__(self, speller: Speller, forced: Sequence[int], *, is_whole: bool) -> None:
        self.forced = list(forced)
        self.tokens: list[int] = []  # without the one that ends it
        self.log_probabilities: list[torch.Tensor] = []  # [vocabulary], before each token
        self.limit = len(forced) + (0 if is_whole else MAX_NEW_TOKENS)
        self._speller = speller
        self._has_ended = False

    @property
    def is_finished(self) -> bool:
        return self._has_ended or len(self.tokens) == self.limit

    @property
    def is_cut_off(self) -> bool:
        return not self._has_ended and len(self.tokens) > len(self.forced)

    def choose(self, log_probabilities: torch.Tensor) -> int:
        stop_if_asked()
        is_forced = len(self.tokens) < len(self.forced)
        token = self.forced[len(self.tokens)] if is_forced else int(log_probabilities.argmax())
        if token in self._speller.end_tokens:
            self._has_ended = True
            return token
        self.tokens.append(token)
        self.log_probabilities.append(log_probabilities.cpu())
        if not is_forced:
            show_words(self._speller.text_of(self.tokens).split())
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
def write_with_generate(answer: Answer, network: Any, inputs: Any) -> None:
    """For an architecture whose insides we do not know."""

    def choose(_so_far: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        only_the_chosen = torch.full_like(logits, -torch.inf)
        only_the_chosen[0, answer.choose(logits[0].float().log_softmax(-1))] = 0
        return only_the_chosen

    def is_finished(so_far: torch.Tensor, _logits: object, **_: object) -> torch.Tensor:
        return torch.tensor([answer.is_finished], device=so_far.device)

    network.generate(
        **inputs,
        max_new_tokens=answer.limit,
        logits_processor=[choose],
        stopping_criteria=[is_finished],
        # A model's own settings could sample, or bend the probabilities.
        do_sample=False,
        num_beams=1,
        repetition_penalty=1.0,
        no_repeat_ngram_size=0,
    )
