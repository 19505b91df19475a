"""What M-VAM gains for photographs: the refined map, the sorting pooling and backing off."""

import math

import numpy as np
import pytest
import torch

from captioning.core.example import Example
from captioning.core.explanation import Explanation, Rival
from captioning.core.tokens import SPECIAL, Vocabulary
from captioning.models.backbones.features import Reduction
from captioning.models.mvam.model import build_network
from captioning.models.mvam.network import MvamConfig, first_back_off
from captioning.models.mvam.paper import Matching
from captioning.models.mvam.retired.photos import Sorted, SortingPooling
from train.mvam.pooling_losses import sorting_loss


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@torch.no_grad()
def test_an_empty_map_leaves_nothing_of_the_pictures():
    matcher = build_network(MvamConfig("mvam-photos", width=16, refinement=4), 8, Vocabulary()).match
    matching, pooling = matcher(torch.randn(4, 196, 8), torch.tensor([[0, 1], [2, 3]])), SortingPooling(20, 12, 9, 0)
    assert not torch.allclose(*pooling(matching, matching.unchanged * 0.5))
    assert torch.allclose(*pooling(matching, torch.ones(2, 2, 196)), atol=1e-6)


@torch.no_grad()
def test_sorting_shares_out_the_map_and_keeps_its_place():
    changed = torch.zeros(1, 2, 196)
    changed[0, 1, 13] = 0.5  # the top right cell of the after picture
    matching = Matching(torch.randn(1, 2, 196, 8), torch.eye(196).expand(1, 2, -1, -1), 1 - changed)
    found = SortingPooling(8, 12, 9, 0).sort(matching, matching.unchanged)
    assert found.mass.sum(-1)[0].tolist() == pytest.approx([0, 0.5])
    presence = found.mass[0, 1] / (found.mass[0, 1] + 0.5)
    assert (found.place[0, 1] / presence[:, None]).flatten().tolist() == pytest.approx([6.5 / 7, -6.5 / 7] * 3)


def test_the_sorting_loss_reads_the_true_change_type_in_the_true_picture():
    vocabulary = Vocabulary([*SPECIAL, "dog", "something"])
    mass = torch.tensor([[1.0, 1, 2], [3, 1, 0]]).expand(3, 2, 3)
    examples = [Example("a", (), change=kind, thing="dog") for kind in ("add", "move", "several")]
    losses = sorting_loss(Sorted(mass, None, None, torch.zeros(3, 2, 3, 5)), examples, vocabulary)
    assert losses.tolist() == pytest.approx([-math.log(3 / 4 / 5), -math.log(1 / 4 / 5), 0], abs=1e-3)


@pytest.mark.parametrize(
    ("caption", "name", "chances", "forced", "start"),
    [
        ("the dog is gone", 1, {"dog": 0.6, "man": 0.3}, 0, ""),
        ("the dog is gone", 1, {"dog": 0.4, "man": 0.3, "person": 0.1}, 0, "something"),
        ("a man has appeared", 1, {"man": 0.3, "child": 0.2, "person": 0.1}, 0, "a person"),
        ("the dog is gone", 1, {"dog": 0.1}, 1, ""),
        ("the scene remains the same", 1, {"scene": 0.1}, 0, ""),
        ("something has appeared and the dog is gone", 5, {"dog": 0.1}, 1, "something has appeared and something"),
        ("something moved to the left", 4, {"left": 0.1}, 0, ""),
    ],
)
def test_a_doubtful_name_gives_way_to_a_vaguer_word(caption, name, chances, forced, start):
    words = tuple(caption.split())
    probabilities, rivals = np.ones(len(words), np.float32), [()] * len(words)
    probabilities[name] = chances[words[name]]
    rivals[name] = tuple(Rival(word, chance) for word, chance in chances.items() if word != words[name])
    explanation = Explanation("", words, probabilities, tuple(rivals), False, ())
    found = first_back_off(explanation, forced, 0.55, Vocabulary())
    if start:
        assert found == (tuple(start.split()), (len(start.split()) - 1, words[name], probabilities[name]))
    else:
        assert found is None


def test_a_doubtful_name_of_several_words_is_kept_whole():
    words = tuple("the pair of skis is gone".split())
    explanation = Explanation("", words, np.float32([1, 0.25, 1, 1, 1, 1]), ((),) * 6, False, ())
    found = first_back_off(explanation, 0, 0.55, Vocabulary([*SPECIAL, "pair of skis"]))
    assert found == (("something",), (0, "pair of skis", 0.25))


def test_a_class_token_passes_the_reduction_as_it_is():
    features = torch.randn(2, 197, 1200)
    reduced = Reduction("dinov2-small-layers", 384)(features)
    assert (reduced[:, 196] == features[:, 196, :384]).all() and not reduced[:, :196].any()
