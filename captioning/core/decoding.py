"""Greedy, beam and sampled decoding for any network that gives the next word's probabilities.

Axes, here and in both networks: inputs (photos or pairs), captions (beams, samples or references of one input),
steps (words), cells, words (the vocabulary).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from captioning.core.devices import to_device
from captioning.core.tokens import END, PAD, START, UNKNOWN

State = tuple[Tensor, ...]  # each [inputs, captions, ...]; empty before the first word
# (last words [inputs, captions], state) → (log probabilities [inputs, captions, words], state)
Step = Callable[[Tensor, State], tuple[Tensor, State]]

_NEVER = float("-inf")
_USUAL_WORDS = 10


@dataclass(frozen=True)
class Rules:
    max_words: int = 20
    never_last: tuple[int, ...] = ()  # words that may not end a caption
    no_repeats: bool = False  # of three words in a row
    # For each input. Where it is above 0, every beam may end at every step, and not only where that is among the best
    # next steps. Since each word lowers a caption's probability, an end then costs so much for each missing word.
    brevity_costs: Tensor | None = None


@dataclass(frozen=True)
class Decoded:
    words: list[int]
    cut_off: bool


def search(step: Step, starts: Sequence[Sequence[int]], beam: int, rules: Rules, device: torch.device) -> list[Decoded]:
    """The best caption for each input, beginning with its `starts` (which may hold END). A beam of 1 is greedy."""
    inputs, longest_start = len(starts), max(map(len, starts))
    longest = max(rules.max_words, longest_start)
    never_last = to_device([START, *rules.never_last], device)
    forced = padded(starts, device, longest + 1)
    limits = to_device([max(rules.max_words, len(start)) for start in starts], device)
    rows = torch.arange(inputs, device=device)[:, None]
    written = torch.full((inputs, 1, 1), START, device=device)
    scores = torch.zeros(inputs, 1, device=device)
    best_score = torch.full((inputs,), _NEVER, device=device)
    best = torch.full((inputs, longest + 2), PAD, device=device)
    state: State = ()
    for position in range(longest + 1):
        log_probabilities, state = step(written[..., -1], state)
        choices = _allowed(log_probabilities, written, never_last, rules.no_repeats)
        if position < longest_start:
            only = torch.arange(choices.shape[-1], device=device) == forced[:, position, None, None]
            is_forced = forced[:, position, None, None] != PAD
            choices = torch.where(is_forced, log_probabilities.clamp(min=-1e4).masked_fill(~only, _NEVER), choices)
        if rules.brevity_costs is not None:
            choices[..., END] -= rules.brevity_costs[:, None] * max(_USUAL_WORDS - position, 0)
            top_score, top = (scores + choices[..., END]).max(1)
            better = (top_score > best_score) & (rules.brevity_costs > 0)
            best_score = torch.where(better, top_score, best_score)
            ending = padded([[END]] * inputs, device, longest + 1 - position)
            best = torch.where(better[:, None], torch.cat([written[rows[:, 0], top], ending], 1), best)
        totals = (scores[..., None] + choices).flatten(1)
        scores, picks = totals.topk(min(beam, totals.shape[1]))
        parents, words = picks // choices.shape[-1], picks % choices.shape[-1]
        written = torch.cat([written[rows, parents], words[..., None]], -1)
        if beam > 1:
            state = tuple(part[rows, parents] for part in state)
        if rules.brevity_costs is None and position < rules.max_words and END not in words:
            continue  # no caption has ended, so the best one stands

        at_limit = limits == position
        ended = scores.masked_fill(words != END, _NEVER)
        nothing_ended = at_limit & (best_score == _NEVER) & (ended.amax(1) == _NEVER)
        top_score, top = torch.where(nothing_ended[:, None], scores, ended).max(1)
        better = top_score > best_score
        best_score = torch.where(better, top_score, best_score)
        best[:, : position + 2] = torch.where(better[:, None], written[rows[:, 0], top], best[:, : position + 2])
        scores = scores.masked_fill((words == END) | at_limit[:, None], _NEVER)
        if bool((scores.amax(1) <= best_score).all()):  # a beam's score can only fall
            break
    captions = [[word for word in row[1:] if word != PAD] for row in best.tolist()]
    return [Decoded(caption[:-1], caption[-1:] != [END]) for caption in captions]


def _allowed(log_probabilities: Tensor, written: Tensor, never_last: Tensor, no_repeats: bool) -> Tensor:
    allowed = log_probabilities.clone()
    allowed[..., START] = allowed[..., UNKNOWN] = _NEVER
    unfinished = torch.isin(written[..., -1], never_last)
    allowed[..., END] = allowed[..., END].masked_fill(unfinished, _NEVER)
    if no_repeats and written.shape[-1] > 3:
        said_before = (written[..., :-2] == written[..., -2:-1]) & (written[..., 1:-1] == written[..., -1:])
        allowed.scatter_(-1, written[..., 2:].masked_fill(~said_before, START), _NEVER)
    return allowed


def policy(log_probabilities: Tensor, temperature: float) -> Tensor:
    """The log probabilities by which `sample` draws: tempered, and without <start> and <unk>."""
    unwritten = to_device([START, UNKNOWN], log_probabilities.device)
    return (log_probabilities.index_fill(-1, unwritten, -1e4) / temperature).log_softmax(-1)


def sample(step: Step, uniform: Tensor, temperature: float = 1.0) -> Tensor:
    """Draw captions with the given random numbers [inputs, captions, steps]; END is kept, PAD follows it."""
    words = torch.full(uniform.shape[:2], START, device=uniform.device)
    ended = torch.zeros_like(words, dtype=torch.bool)
    state: State = ()
    written = []
    for position in range(uniform.shape[-1]):
        log_probabilities, state = step(words, state)
        running = policy(log_probabilities, temperature).exp().cumsum(-1)
        drawn = torch.searchsorted(running, uniform[..., position, None] * running[..., -1:], right=True)[..., 0]
        words = drawn.clamp(max=running.shape[-1] - 1).masked_fill(ended, PAD)
        written.append(words)
        ended = ended | (words == END)
        if bool(ended.all()):
            break
    return torch.stack(written, -1)


def ensemble(steps: Sequence[Step]) -> Step:
    """Average the members' probabilities. They must share a vocabulary and a kind of state."""

    def step(words: Tensor, state: State) -> tuple[Tensor, State]:
        size = len(state) // len(steps)
        results = [member(words, state[n * size : (n + 1) * size]) for n, member in enumerate(steps)]
        mean = torch.stack([log_probabilities for log_probabilities, _ in results]).exp().mean(0)
        return mean.log(), tuple(part for _, member_state in results for part in member_state)

    return step


def padded(captions: Sequence[Sequence[int]], device: torch.device, length: int | None = None) -> Tensor:
    length = length or max(map(len, captions))
    return to_device([[*caption, *[PAD] * (length - len(caption))] for caption in captions], device)


def previous_words(targets: Tensor) -> Tensor:
    """What a decoder reads while it is made to write `targets` [..., steps]."""
    return torch.cat([torch.full_like(targets[..., :1], START), targets[..., :-1]], -1)


def negative_log_likelihood(log_probabilities: Tensor, targets: Tensor) -> Tensor:
    """−log p of each target word [..., steps], and 0 after a caption's end."""
    of_targets = log_probabilities.gather(-1, targets[..., None])[..., 0]
    return -of_targets * (targets != PAD)
