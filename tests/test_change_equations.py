"""M-VAM's equations, each against a small case worked out with plain numbers."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from captioning import Perturbation
from captioning.core.tokens import END, PAD, Vocabulary
from captioning.models.mvam import paper
from captioning.models.mvam.matching import cell_centres, fit_affine
from captioning.models.mvam.model import build_network
from captioning.models.mvam.network import AS_PRINTED, MvamConfig
from captioning.models.mvam.paper import Matching
from captioning.models.mvam.printed import Fusion
from captioning.models.mvam.retired.scenes import WeightedPooling, expected_distances
from tests.by_hand import linear, lstm_step, sigmoid, softmax

PAIR = torch.tensor([[0, 1]])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_eq_1_to_4_and_their_mirror():
    """Before has one cell (2, 0) among zeros; after has (1, 0) and (0, 3). With two channels, a = 1/2 and b = 0."""
    cells = torch.zeros(2, 196, 2)
    cells[0, 5], cells[1, 7], cells[1, 8] = torch.tensor([2.0, 0]), torch.tensor([1.0, 0]), torch.tensor([0, 3.0])
    with torch.no_grad():
        matching = build_network(AS_PRINTED, 2, Vocabulary()).match(cells, PAIR)
    best = math.e**2 / (math.e**2 + 195)
    assert matching.selection[0, 0, 5, 7] == pytest.approx(best)
    assert matching.selection[0, 1, 7, 5] == pytest.approx(best)
    assert matching.selection[0, 1, 8, 5] == pytest.approx(1 / 196)
    assert matching.unchanged[0, :, [5, 7, 8]].flatten().tolist() == pytest.approx(
        [sigmoid(1), 0.5, 0.5, 0.5, sigmoid(1), 0.5]
    )


@torch.no_grad()
def test_the_printed_model_finds_a_cell_that_moved_and_subtraction_does_not():
    """Everything is floor, along the first channel, but for one thing that lies in cell 5 and then in cell 7."""
    cells = torch.tensor([3.0, 0]).repeat(2, 196, 1)
    cells[0, 5], cells[1, 7] = torch.tensor([0, 2.0]), torch.tensor([0, 9.0])
    matched, subtracted = (
        build_network(replace(AS_PRINTED, architecture=name), 2, Vocabulary()).match(cells, PAIR)
        for name in ("mvam-printed", "mvam-subtraction")
    )
    same, unlike = sigmoid(20 * (1 - 0.66)), sigmoid(20 * (0 - 0.66))
    assert matched.selection[0, 0, 5, 7] == pytest.approx(1) and matched.unchanged.min() == pytest.approx(same)
    assert subtracted.selection[0, 0, 5, 5] == 1
    assert subtracted.unchanged[0, :, 5:8].flatten().tolist() == pytest.approx([unlike, same, unlike] * 2)


@torch.no_grad()
def test_the_printed_models_fusion_can_be_any_w1():
    fusion, w1, h_d = Fusion(3, 2), torch.randn(2, 6), torch.randn(4, 6)
    of_one, of_the_other = w1.chunk(2, 1)
    fusion.linear.weight.copy_(torch.cat([(of_one + of_the_other) / 600, (of_one - of_the_other) / 16], 1))
    assert torch.allclose(fusion(h_d), h_d @ w1.T + fusion.linear.bias, atol=1e-5)


def test_eq_5_6_and_9_to_11():
    """Two cells of one channel: before (1, 3), after (2, 6); each cell matches the other picture's other cell."""
    features = torch.tensor([[[[1.0], [3.0]], [[2.0], [6.0]]]])
    crossed = torch.tensor([[0.0, 1], [1, 0]]).expand(1, 2, 2, 2)
    unchanged = torch.tensor([[[1.0, 0.5], [0.0, 0.25]]])
    pooling = paper.Pooling(1, 2)
    with torch.no_grad():
        pooling.fuse.weight.copy_(torch.eye(2)), pooling.fuse.bias.zero_()
        pooling.background.weight.fill_(1), pooling.background.bias.zero_()
        h_d, h_bb, h_ba = pooling(Matching(features, crossed, unchanged), unchanged)[0].tolist()
    assert h_bb[0] == (6 * 1 + 2 * 0.5) / 2 + 2
    assert h_ba[0] == (3 * 0 + 1 * 0.25) / 2 + 4
    assert h_d == [((2 - 3) * 1 + (6 - 1) * 0.75) / 2 + 4 - 2, ((1 - 6) * 0 + (3 - 2) * 0.5) / 2 + 2 - 4]


@torch.no_grad()
def test_eq_12_to_15():
    decoder, memory, previous = paper.Decoder(5, 3, 0), torch.randn(1, 3, 3), [0, 3, 4]
    readout, _ = decoder(memory, torch.tensor([[previous]]))
    vectors, (h1, c1, h2, c2) = memory[0].numpy(), np.zeros((4, 3))
    for step, word in enumerate(previous):
        h1, c1 = lstm_step(decoder.attention_lstm, [*linear(decoder.overview, vectors.ravel()), *h2], h1, c1)
        attention = softmax([linear(decoder.attend, np.tanh(vector + h1))[0] for vector in vectors])
        h2, c2 = lstm_step(
            decoder.language_lstm, [*attention @ vectors, *decoder.embedding.weight[word].numpy()], h2, c2
        )
        assert readout.attention[0, 0, step].numpy() == pytest.approx(attention, abs=1e-6)
        assert readout.log_probabilities[0, 0, step].exp().numpy() == pytest.approx(
            softmax(linear(decoder.predict, h2)), abs=1e-6
        )


def test_eq_16_counts_the_end_and_not_the_padding():
    chances = torch.tensor([[0.1, 0.2, 0.3, 0.4]]).expand(3, 4)
    assert paper.cross_entropy(chances.log(), torch.tensor([3, END, PAD])) == pytest.approx(-math.log(0.4 * 0.2))


def test_eq_17_draws_a_share_gamma_with_deviation_c():
    half = torch.full((2, 196), 0.5)
    draws = [paper.perturb(half, Perturbation(0.25, 0.1, seed)) for seed in range(40)]
    maps, drawn = (torch.stack(part) for part in zip(*draws, strict=True))
    assert drawn.float().mean() == pytest.approx(0.25, abs=0.015)
    assert (maps[~drawn] == 0.5).all()
    assert (maps[drawn].mean(), maps[drawn].std()) == pytest.approx((0.5, 0.1), abs=0.005)
    wild, _ = paper.perturb(half, Perturbation(1, 5, 0))
    assert (wild.min(), wild.max()) == (0, 1)


def test_eq_17_as_printed_does_not_push_a_full_map_down():
    full, noise = torch.ones(2, 5000), Perturbation(1, 0.1, 0)
    assert paper.perturb(full, noise, clamped=False)[0].mean() == pytest.approx(1, abs=0.003)
    assert paper.perturb(full, noise)[0].mean() == pytest.approx(1 - 0.1 / math.sqrt(2 * math.pi), abs=0.003)


def test_eq_18_pulls_only_toward_better_captions():
    unchanged = torch.tensor([[[0.5, 0.5]], [[0.5, 0.5]]], requires_grad=True)
    loss = paper.raf_loss(unchanged, unchanged + torch.tensor([0.1, -0.2]), gain=torch.tensor([2.0, -3.0]), weight=1)
    loss.sum().backward()
    assert loss.tolist() == pytest.approx([2 * (0.01 + 0.04), 0])
    assert unchanged.grad.flatten().tolist() == pytest.approx([-0.4, 0.8, 0, 0])


@torch.no_grad()
def test_an_empty_map_leaves_nothing_of_the_pictures():
    matching = build_network(MvamConfig(width=16), 8, Vocabulary()).match(
        torch.randn(4, 196, 8), torch.tensor([[0, 1], [2, 3]])
    )
    pooling = WeightedPooling(16, 12)
    assert not torch.allclose(*pooling(matching, matching.unchanged * 0.5))
    assert torch.allclose(*pooling(matching, torch.ones(2, 2, 196)), atol=1e-6)


def test_the_affine_fit_ignores_a_moved_thing():
    sources = cell_centres("cpu")[None, ::4]
    targets = sources * 1.1 + torch.tensor([1.0, -0.5])
    targets[:, :10] += 5
    warp = fit_affine(sources, targets, torch.ones(1, 49))[0]
    assert warp.flatten().tolist() == pytest.approx([0.1, 0, 0, 0.1, 1, -0.5], abs=0.02)


@torch.no_grad()
def test_the_prior_keeps_a_moved_cell_from_matching_itself():
    before = torch.randn(14, 14, 64)
    after = before.roll(1, 1)  # the camera pans by a cell
    after[3, 4], after[10, 10] = torch.randn(64), before[3, 3]  # and one cell moves far
    cells = torch.stack([before, after]).flatten(1, 2)
    keys = torch.nn.functional.normalize(cells, dim=-1)
    assert expected_distances((keys[0] @ keys[1].T)[None])[0, 5 * 14 + 5, 5 * 14 + 6] < 0.1
    config = MvamConfig(drift_down=0, drift_right=0)
    with_prior, without = (
        build_network(replace(config, architecture="mvam-ablation", viewpoint_prior=on), 64, Vocabulary())
        .match(cells, PAIR)
        .unchanged
        for on in (True, False)
    )
    assert without[0, 0, 3 * 14 + 3] > 0.99
    assert with_prior[0, 0, 3 * 14 + 3] < 0.9 < with_prior[0, 0, 5 * 14 + 5]
