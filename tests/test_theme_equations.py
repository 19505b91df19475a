"""WWT's equations, each against a small case worked out with plain numbers."""

import math

import numpy as np
import pytest
import torch

from captioning.core.tokens import SPECIAL, Vocabulary
from captioning.models.wwt.model import build_network
from captioning.models.wwt.network import WwtConfig
from captioning.models.wwt.paper import distinctive_loss, reward_weight, self_critical_loss
from captioning.models.wwt.printed import ConceptDetector, noisy_or
from tests.by_hand import linear, lstm_step, softmax
from train.wwt.concepts import choose_concepts
from train.wwt.losses import absent_concepts


def test_themes_merge_inflections_and_synonyms():
    photos = [
        [["a", "dog", "runs"], ["two", "dogs", "running"]],
        [["a", "dog", "in", "a", "photo"], ["pictures", "of", "a", "building"]],
        [["men", "build", "and", "run"], ["a", "dog", "in", "a", "photo"]],
    ]
    themes = choose_concepts(photos, {word for photo in photos for caption in photo for word in caption}, 5)
    assert themes == {
        "dog": ("dog", "dogs"),
        "photo": ("photo", "pictures"),
        "run": ("run", "running", "runs"),
        "build": ("build",),
        "building": ("building",),
    }


@torch.no_grad()
def test_the_detector_is_a_noisy_or():
    detector = ConceptDetector(1, 1)
    detector.score.weight.fill_(1), detector.score.bias.zero_()
    cells = torch.tensor([[[0.0], [math.log(1 / 3)]]])  # p = 1/2 and 1/4
    assert noisy_or(detector(cells).sum(1)).item() == pytest.approx(1 - 0.5 * 0.75)


@pytest.mark.parametrize("tied", [False, True])
@torch.no_grad()
def test_eq_1_to_5_and_the_gate(tied):
    torch.manual_seed(0)
    config = WwtConfig("wwt-tied" if tied else "wwt-paper", 3, hidden=4, attention=2, tied=tied, dropout=0)
    themes = {"dog": ("dog",), "grass": ("grass",), "ball": ("ball",)}
    net = build_network(config, 5, Vocabulary([*SPECIAL, "a", *themes]), themes)
    net.detector.score.weight.normal_()
    features, previous = torch.randn(1, 197, 5), [0, 3, 4]
    readout, _ = net(net.encode(features), torch.tensor([[previous]]))

    cells, summary, embedding = features[0, :196].numpy(), features[0, 196].numpy(), net.embedding.weight.numpy()
    misses = np.array([1 / (1 + np.exp(linear(net.detector.score, cell).astype(float))) for cell in cells])
    detected, concept_maps = 1 - misses.prod(0), np.log(misses) / np.log(misses).sum(0)
    values = np.array([linear(net.to_values, cell).clip(0) for cell in cells])
    context = np.tanh(linear(net.to_context, [*detected, *summary / 4]))
    sentence = concept = spatial = decoder = np.zeros((2, 4))

    def normalised(x):
        return (x - x.mean()) / np.sqrt(x.var() + 1e-5)

    for step, word in enumerate(previous):
        sentence = lstm_step(net.sentence_lstm, 2 * embedding[word], *sentence)
        concept = lstm_step(net.concept_lstm, [*context, *sentence[0]], *concept)  # Eq. 1
        z = np.tanh(linear(net.concept_key, detected) + linear(net.concept_query, concept[0]))
        alpha = softmax(linear(net.concept_score, z) + tied * np.log(detected + 1e-6))  # Eq. 2
        spatial = lstm_step(net.spatial_lstm, [*context, *sentence[0]], *spatial)  # Eq. 3
        zs = [np.tanh(linear(net.spatial_key, value) + linear(net.spatial_query, spatial[0])) for value in values]
        where = softmax(
            [linear(net.spatial_score, z)[0] for z in zs] + tied * np.log(concept_maps @ alpha + 1e-6)
        )  # Eq. 4
        a, c = detected * alpha, detected * (where @ values)  # Eq. 2, 5 and the gate
        explanation = [
            *normalised(linear(net.read_concept[0], 100 * a)),
            *normalised(linear(net.read_region[0], 10 * c)),
        ]
        decoder = lstm_step(net.decoder_lstm, [*explanation, *sentence[0]], *decoder)
        logits = embedding @ (2 * decoder[0])
        logits[4:] += tied * config.tie_strength * np.log((alpha + 1e-6) / (alpha.max() + 1e-6))
        assert readout.concepts[0, 0, step].numpy() == pytest.approx(alpha, rel=1e-3)
        assert readout.spatial[0, 0, step].numpy() == pytest.approx(where, rel=1e-3)
        assert readout.log_probabilities[0, 0, step].exp().numpy() == pytest.approx(softmax(logits), rel=1e-3)


def test_eq_6_and_7():
    alpha, detected, absent = (
        torch.tensor([[[[0.75, 0.25], [1, 0]]]]),
        torch.tensor([[0.8, 0.2]]),
        torch.tensor([[0, 0.8]]),
    )
    match, mismatch = 0.75 * 0.64 + 0.25 * 0.04, 0.25 * 0.8 * 0.2
    loss = distinctive_loss(alpha, detected, absent, margin=0.5)
    assert loss.flatten().tolist() == pytest.approx([2 * (0.5 - (match - mismatch)), 0], abs=1e-6)


def test_negative_concepts_are_ones_that_the_photo_lacks():
    detected, labels = torch.tensor([[0.9, 0.1, 0.2, 0.3]]), torch.tensor([[1.0, 0, 0, 0]])
    absent = absent_concepts(detected, labels, uniform=torch.tensor([[0.0, 0.9, 0.3, 0.4]]))  # drawn below 1/3
    assert absent.flatten().tolist() == pytest.approx([0, 0, 0.8, 0])


def test_eq_11s_weight():
    """One caption dwells on a single theme of two; the other covers both. The padded step does not count."""
    alpha = torch.tensor([[[[1.0, 0], [1, 0], [0, 1]], [[1, 0], [0, 1], [0, 1]]]])
    weight = reward_weight(alpha, torch.tensor([[0.6, 0.8]]), torch.tensor([[[True, True, False]] * 2]))
    assert weight.flatten().tolist() == pytest.approx([1 / 0.6, 1])


def test_eq_8_to_11_gradient():
    log_probabilities = torch.tensor([[-1.0, -2.0]], requires_grad=True)
    rewards, greedy, weight = torch.tensor([[0.9, 0.2]]), torch.tensor([0.5]), torch.tensor([[1.5, 1.0]])
    self_critical_loss(-log_probabilities, rewards, greedy, weight, scale=2).sum().backward()
    assert log_probabilities.grad.flatten().tolist() == pytest.approx([-2 / 2 * 1.5 * 0.4, -2 / 2 * 1.0 * -0.3])
