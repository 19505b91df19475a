from itertools import pairwise, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from captioning.core.decoding import Rules, ensemble, sample, search
from captioning.core.tokens import END, PAD, START, UNKNOWN

CPU = torch.device("cpu")


def chain(table):
    """A model in which the next word depends on the last one alone."""
    return lambda words, state: (torch.as_tensor(table).log()[words], ())


def random_table(seed, words=6):
    return (2 * torch.randn(words, words, generator=torch.Generator().manual_seed(seed))).softmax(-1)


@given(st.integers(0, 10**6))
def test_a_wide_beam_finds_what_trying_everything_finds(seed):
    table = random_table(seed)

    def score(words):
        return sum(table[a, b].log() for a, b in pairwise([START, *words, END]))

    captions = [list(words) for length in (1, 2, 3) for words in product((3, 4, 5), repeat=length)]
    (found,) = search(chain(table), [[]], 200, Rules(3), CPU)
    assert (found.words, found.cut_off) == (max(captions, key=score), False)


@given(
    st.integers(0, 10**6), st.integers(1, 5), st.lists(st.lists(st.integers(3, 5), max_size=6), min_size=1, max_size=4)
)
def test_a_batch_decodes_as_its_members_do_alone(seed, beam, starts):
    step, rules = chain(random_table(seed)), Rules(4)
    together = search(step, starts, beam, rules, CPU)
    assert together == [search(step, [start], beam, rules, CPU)[0] for start in starts]
    for start, caption in zip(starts, together, strict=True):
        assert caption.words[: len(start)] == start
        assert caption.words and not {START, END, UNKNOWN} & set(caption.words)


def test_a_state_follows_its_beam():
    """The state counts the 3s so far, and only two of them allow an end."""

    def step(words, state):
        threes = (state[0] if state else 0) + (words == 3)
        chances = torch.tensor([[0, 0, 0, 0.4, 0.6], [0, 0, 0, 0.4, 0.6], [0, 1.0, 0, 0, 0]])
        return chances.log()[threes.clamp(max=2)], (threes,)

    assert search(step, [[]], 4, Rules(6), CPU)[0].words == [3, 3]


def test_when_no_beam_ends_the_best_is_marked_cut_off():
    (found,) = search(chain([[0, 0, 0, 0.7, 0.3]] * 5), [[]], 2, Rules(4), CPU)
    assert (found.words, found.cut_off) == ([3, 3, 3, 3], True)


def test_tidy_rules():
    eager_to_stop = [[0, 0, 0, 1, 0], *[[0, 0.6, 0, 0.1, 0.3]] * 4]
    assert search(chain(eager_to_stop), [[]], 1, Rules(5), CPU)[0].words == [3]
    assert search(chain(eager_to_stop), [[]], 1, Rules(5, never_last=(3,)), CPU)[0].words == [3, 4]
    looping = [[0, 0, 0, 1, 0], *[[0, 0.1, 0, 0, 0.9]] * 3, [0, 0.1, 0, 0.9, 0]]
    assert search(chain(looping), [[]], 1, Rules(9, no_repeats=True), CPU)[0].words == [3, 4, 3, 4]


def test_sampling_follows_the_cumulative_probabilities_without_unknown():
    step = chain([[0, 0.1, 0.5, 0.2, 0.2]] * 5)  # without <unk>: end to 0.2, word 3 to 0.6, word 4 above
    assert sample(step, torch.tensor([[[0.5, 0.9, 0.1], [0.0, 0.5, 0.5]]])).tolist() == [[[3, 4, END], [END, PAD, PAD]]]


def test_an_ensemble_averages_probabilities():
    step = ensemble([chain([[0, 0, 0, 0.6, 0.4]]), chain([[0, 0, 0, 0.1, 0.9]])])
    assert step(torch.tensor([[START]]), ())[0].exp().flatten().tolist() == pytest.approx([0, 0, 0, 0.35, 0.65])
