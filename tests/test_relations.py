"""The architecture "mvam-relations", part by part, on cases that can be worked out by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from captioning.core.decoding import search
from captioning.core.tokens import END, SPECIAL, START, Vocabulary
from captioning.models.mvam.matching import cell_centres, expected_places, sampled
from captioning.models.mvam.model import build_network
from captioning.models.mvam.network import MvamConfig, stepper, with_no_change
from captioning.models.mvam.relations import RELATIONS, Found, Neighbours, chosen_landmark
from train import presets
from train.mvam.pooling_losses import read_captions, relation_losses
from train.settings import with_settings
from train.trainer import Trainer

CONFIG = MvamConfig("mvam-relations", pooling="relations", refinement=4, width=8, hidden=8)
CPU = torch.device("cpu")
# Columns of a thing's attributes.
SMALL, LARGE, RED, BLUE, GREEN, METAL, CUBE, SPHERE = 0, 1, 3, 4, 5, 11, 12, 13


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_an_empty_map_is_no_change_with_any_weights_and_any_words(seed, beam):
    torch.manual_seed(seed)
    network = build_network(CONFIG, 5, Vocabulary([*SPECIAL, "etwas", "fehlt"])).eval()
    for weights in network.parameters():
        weights.normal_()
    matching = network.match(torch.randn(2, 196, 5), torch.tensor([[0, 1]]))
    unchanged = torch.ones(1, 2, 196)
    (caption,) = search(
        stepper(network.decoding(network.pool(matching, unchanged), unchanged)), [[]], beam, network.rules, CPU
    )
    assert network.vocabulary.decode(caption.words) == ["there", "is", "no", "change"]


def test_a_faint_map_shares_its_words_with_the_sentence_until_the_caption_leaves_it():
    there, is_, no, change, it = range(3, 8)
    even = torch.full((2, 2, 3, 8), math.log(1 / 8))
    unchanged = torch.ones(2, 2, 196)
    unchanged[:, 1, 30] = torch.tensor([0.8, 0.4])  # peaks of 0.2 and 0.6
    previous = torch.tensor([[START, there, is_], [START, it, is_]]).expand(2, 2, 3)
    faint, bright = with_no_change(even, unchanged, previous, None, [there, is_, no, change])[0].exp()
    assert faint[0, [0, 1, 2], [there, is_, no]].tolist() == pytest.approx([0.8 + 0.2 / 8] * 3)
    assert faint[1, :, END].tolist() == pytest.approx([0.2 / 8, 1 / 8, 1 / 8])
    assert bright.numpy() == pytest.approx(1 / 8)


def test_the_cameras_move_is_found_to_a_fraction_of_a_cell_both_ways():
    centres = cell_centres(CPU)
    moved = 1.1 * centres + torch.tensor([1.4, -0.3])
    cosine = (-torch.cdist(moved, centres).square() / 4).exp()
    forward, backward = expected_places(cosine[None])[0]
    inner = centres.abs().amax(1) < 4
    assert (forward - moved)[inner].abs().max() < 0.2
    assert (backward - (centres - torch.tensor([1.4, -0.3])) / 1.1)[inner].abs().max() < 0.2


def test_the_landmark_is_one_thing_and_a_large_one_counts_with_all_its_cells():
    attributes = torch.zeros(1, 2, 196, 15)
    attributes[..., 20, RED] = attributes[..., 150:152, BLUE] = 1
    chances = torch.zeros(1, 2, 196, 4)
    chances[..., 20, RELATIONS.index("left")] = 0.36
    chances[..., 150:152, RELATIONS.index("behind")] = 0.32
    chosen = chosen_landmark(Neighbours(attributes.log(), torch.zeros(1, 2), chances.log()))[0, 0]
    assert chosen.nonzero().flatten().tolist() == [BLUE, 15 + RELATIONS.index("behind")]
    assert chosen.sum() == pytest.approx(2)


def marked(rows):
    return [np.flatnonzero(row).tolist() for row in rows]


def test_what_captions_say_of_each_picture():
    placed = "the small red cube that is left of the big ball turned green"
    said = read_captions([placed, "the shiny red thing became green"])
    assert marked(said.thing) == [[SMALL, RED, METAL, CUBE], [SMALL, GREEN, METAL, CUBE]]
    assert marked(said.landmark) == [[LARGE, SPHERE], []] and marked(said.relation) == [[RELATIONS.index("left")], []]
    assert not said.has_twin.any()

    added = read_captions(["the red cube behind the blue ball has appeared"] * 2)
    assert marked(added.thing) == [[], [RED, CUBE]] and added.has_twin.tolist() == [False, True]
    assert not any(part.any() for part in read_captions(["nothing has changed"]))


def test_a_landmark_is_learned_from_the_cells_that_fit_its_name():
    """Of 196 equally likely cells and 4 relations, one cell is blue with 0.9 and the others with 0.1."""
    attributes = torch.full((1, 2, 196, 15), 0.1)
    attributes[0, 0, 7, BLUE] = 0.9
    neighbours = Neighbours(attributes.log(), torch.zeros(1, 2), torch.full((1, 2, 196, 4), -math.log(784)))
    unused = torch.zeros(1, 2, 1)
    found = Found(unused, torch.zeros(1, 2, 196), unused, torch.zeros(1, 2, 15), neighbours)
    meant, losses = relation_losses(found, [read_captions(["the cube in front of the blue thing is gone"])])
    assert losses["landmark"].item() == pytest.approx(-math.log((0.9 + 195 * 0.1) / 784), abs=1e-4)
    assert losses["twin"].item() == pytest.approx(math.log(2))
    assert meant.neighbours.landmarks[0, 0, 7, RELATIONS.index("front")].exp() == pytest.approx(0.9 / 20.4, abs=1e-5)


def test_the_shipped_recipe_takes_a_step_of_each_stage(tmp_path):
    small = ["data.scenes=2", "data.held_out=1", "data.backbone=random", "entropy.epochs=1", "entropy.validations=1"]
    recipe = replace(with_settings(presets.preset("mvam-relations"), small), change=replace(CONFIG, max_words=8))
    metadata = Trainer(recipe, [], tmp_path).train("small", recipe).metadata
    stages = metadata.training["stages"]
    assert list(stages) == ["entropy", "balance", "raf"] and metadata.supervision == "captions only"
    assert all(stages["entropy"]["log"][0][term] > 0 for term in ("attributes", "twin", "landmark", "absence"))


def test_the_clamped_grid_samples_as_border_padding_does():
    generator = torch.Generator().manual_seed(0)
    maps, places = torch.rand(3, 1, 14, 14, generator=generator), 3 * torch.rand(3, 9, 9, 2, generator=generator) - 1.5
    padded = torch.nn.functional.grid_sample(maps, places, padding_mode="border", align_corners=False)
    assert torch.allclose(sampled(maps, places), padded, atol=1e-5)
