"""The parts of "wwt-grounded": fading, a map for each word, names of two words, and what trains and scores its maps."""

import json

import numpy as np
import pytest
import torch

from captioning.core.decoding import previous_words
from captioning.core.explanation import Explanation
from captioning.core.tokens import SPECIAL, Vocabulary
from captioning.data.instances import read_outlines
from captioning.models.wwt.model import build_network
from captioning.models.wwt.network import Edits, WwtConfig
from captioning.runs.evaluation import has_a_content_word_twice
from train.wwt.concepts import concepts_with_classes, with_class_names
from train.wwt.detection import covered_by
from train.wwt.outlines import peaks_and_masses

WORDS = Vocabulary([*SPECIAL, *"a with dog dogs ball hot".split(), "hot dog"])
THEMES = {"dog": ("dog", "dogs"), "ball": ("ball",), "hot dog": ("hot dog",)}


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = build_network(WwtConfig("wwt-grounded", hidden=8, attention=4, grounded=True, fade=0.1), 6, WORDS, THEMES)
    torch.nn.init.normal_(network.read_region)
    network.finish()
    return network.requires_grad_(False)


def forced(caption):
    words = torch.tensor(WORDS.encode(WORDS.joined(caption.split())))[None, None]
    return words, previous_words(words)


def test_a_concept_loses_its_pull_each_time_that_it_is_said(network):
    memory = network.encode(torch.randn(1, 197, 6))
    _, previous = forced("a dog with dogs with ball a")
    kept = network.pulls(memory, previous)[0, 0] / memory.detected[0]
    assert kept[:, 0].tolist() == pytest.approx([1, 1, 0.1, 0.1, 0.01, 0.01, 0.01])
    assert kept[:, 1].tolist() == pytest.approx([1] * 6 + [0.1])
    assert kept[:, 2].tolist() == pytest.approx([1] * 7)


def test_doubt_weakens_only_a_concept_that_is_likelier_absent_than_not(network):
    memory = network.encode(torch.randn(1, 197, 6))._replace(detected=torch.tensor([[0.9, 0.125, 0.5]]))
    plain = network(memory, forced("a")[1])[0].concepts.flatten()
    network.doubt = 1.5
    shares = network(memory, forced("a")[1])[0].concepts.flatten() / plain
    assert (shares / shares[0]).tolist() == pytest.approx([1, 1 / 8, 1], rel=1e-3)


def test_word_by_word_equals_the_whole_caption(network):
    memory = network.encode(torch.randn(1, 197, 6))
    _, previous = forced("a dog with a hot dog with dogs")
    whole, _ = network(memory, previous)
    state = ()
    for position in range(previous.shape[-1]):
        step, state = network.stepper(memory)(previous[..., position], state)
        assert torch.allclose(step, whole.log_probabilities[:, :, position], atol=1e-4)


@pytest.mark.parametrize("word", ["with", "ball"])
def test_a_word_is_read_through_the_map_that_is_shown(network, word):
    """A push on what a word looks for must move its logit by the shown map's mean of the cells' values."""
    features = torch.randn(1, 197, 6)
    words, previous = forced(f"a dog {word}")
    number, other = WORDS.encode([word, "a"])

    def odds():
        memory = network.encode(features)
        readout, _ = network(memory, previous)
        last = readout.log_probabilities[0, 0, -1]
        return last[number] - last[other], network.word_maps(memory, readout, words)[0, 0, -1] @ memory.values[0]

    before, region = odds()
    push = torch.randn(8)
    network.read_region[number] += push
    assert torch.isclose(odds()[0] - before, region @ push, atol=1e-4)


def test_hidden_cells_are_off_every_map_and_take_their_share_of_a_concept(network):
    features, hidden = torch.randn(1, 197, 6), torch.arange(196)[None] < 98
    whole = network.encode(features)
    memory = network.encode(features, Edits(torch.tensor([0]), hidden, torch.full((1, 3), torch.nan)))
    words, previous = forced("a dog with a ball")
    maps = network.word_maps(memory, network(memory, previous)[0], words)[0, 0]
    assert not maps[:, :98].any() and maps.sum(-1).tolist() == pytest.approx([1] * 5, abs=1e-5)
    assert torch.allclose(memory.detected, whole.detected * whole.concept_maps[..., 98:].sum(-1), atol=1e-6)


def test_a_class_gets_a_theme_of_its_name_however_rare_or_long():
    photos = [[caption.split()] for caption in ["a man with a hot dog", "a man and a dog", "a toaster"] * 2]
    vocabulary = with_class_names(Vocabulary([*SPECIAL, "a", "man", "dog"]), photos)
    assert list(concepts_with_classes(photos, vocabulary, 10)) == ["dog", "hot dog", "toaster", "man"]


@pytest.mark.parametrize(
    ("caption", "twice"),
    [("a toilet and a toilet", True), ("a dog with two dogs", True), ("a man in a room with a cat in it", False)],
)
def test_a_content_word_twice(caption, twice):
    assert has_a_content_word_twice(caption.split()) == twice


def test_a_box_covers_cells_by_shares():
    expected = np.zeros((14, 14))
    expected[0, :2] = 1, 0.5
    assert np.allclose(covered_by([(0, 0, 1.5 / 14, 1 / 14)]), expected, atol=1e-5)


def test_a_words_peak_and_mass_on_its_outline(tmp_path):
    left_half = [0, 0, 100, 0, 100, 50, 0, 50]
    content = {
        "images": [{"id": 1, "width": 200, "height": 50}],
        "categories": [{"id": 5, "name": "dog"}],
        "annotations": [{"image_id": 1, "category_id": 5, "segmentation": [left_half]}],
    }
    (tmp_path / "instances.json").write_text(json.dumps(content))
    outlines = read_outlines(tmp_path / "instances.json")["1"]
    for row, expected in (([0.7, 0.3], (True, 0.7)), ([0.4, 0.6], (False, 0.4))):
        explanation = Explanation("", ("a", "puppy", "and", "cat"), spatial=np.tile(np.float32([row]), (4, 1, 1)))
        assert list(peaks_and_masses(explanation, outlines)) == [pytest.approx(expected, abs=0.03)]
