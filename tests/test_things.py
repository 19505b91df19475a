"""The parts of "mvam-things": blobs, changes, a clause for each, and names in the decoder's slot."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from captioning import InputError
from captioning.core.decoding import previous_words
from captioning.core.example import Example
from captioning.core.tokens import SPECIAL, Vocabulary
from captioning.data.instances import COCO_CLASSES
from captioning.data.layouts import open_dataset
from captioning.judges import judge_caption
from captioning.models.mvam.model import build_network
from captioning.models.mvam.network import MvamConfig, stepper
from captioning.models.mvam.things import IN_A_BLOB, KINDS, as_slots, blobs_of, changes_of, with_names
from train.mvam.nouns import NOUNS, PHRASES
from train.mvam.pooling_losses import true_changes
from train.pairs.cutouts import Cutout, Photo
from train.pairs.shots import Pasted
from train.pairs.staging import APART
from train.pairs.varied import PLAIN_NAMES, is_hidden, make_varied_family

WORDS = Vocabulary([*SPECIAL, *"a an the thing and moved turned orange cup apple".split(), "teddy bear"])
NOUN_NUMBERS = torch.tensor(WORDS.encode(["orange", "cup", "apple", "teddy bear"]))


def numbers(caption):
    return torch.tensor(WORDS.encode(WORDS.joined(caption.split())))


@given(st.integers(0, 1000), st.floats(0.02, 0.5))
def test_blobs_are_the_heaviest_connected_components(seed, density):
    rng = np.random.default_rng(seed)
    changed = (rng.uniform(0.3, 1, (14, 14)) * (rng.random((14, 14)) < density)).astype(np.float32)
    count, labels = cv2.connectedComponents((changed > 0).astype(np.uint8), connectivity=8)
    components = sorted((labels == label for label in range(1, count)), key=lambda cells: -changed[cells].sum())
    found = [blob.reshape(14, 14) for blob in blobs_of(changed.flatten(), IN_A_BLOB) if blob.any()]
    assert np.array_equal(found, components[:4])


def changes_in(before, after, linked=()):
    """Each picture's {cell: C}, and (before's cell, after's cell, link) for the blobs that are one thing."""
    changed = np.zeros((2, 196), np.float32)
    for cells, values in zip(changed, (before, after), strict=True):
        cells[list(values)] = list(values.values())
    blobs = np.stack([blobs_of(cells, IN_A_BLOB) for cells in changed])
    links = np.tile(np.float32([1, 0, 0]), (4, 4, 1))
    for old, new, chances in linked:
        links[blobs[0, :, old].argmax(), blobs[1, :, new].argmax()] = chances
    found = changes_of(changed, blobs, links)
    return [(kind, *(np.flatnonzero(side).tolist() for side in cells)) for kind, cells in found]


def test_a_lone_blob_is_a_drop_or_an_add_and_a_faint_one_is_nothing():
    assert changes_in({20: 0.9, 100: 0.4}, {50: 0.8}) == [("add", [], [50]), ("drop", [20], [])]
    assert changes_in({20: 0.45}, {50: 0.45}, [(20, 50, (0, 1, 0))]) == []


def test_a_blob_takes_its_surest_link_and_a_faint_blob_can_end_a_move():
    linked = [(20, 50, (0.3, 0.7, 0)), (20, 100, (0.1, 0.2, 0.7))]
    assert changes_in({20: 0.9}, {50: 0.9, 100: 0.3}, linked) == [("add", [], [50]), ("color", [20], [100])]


def test_a_small_thing_in_the_place_of_a_large_one_was_hidden_and_one_of_like_size_replaced():
    large = dict.fromkeys([20, 21, 34, 35], 1)
    assert changes_in({22: 1}, large) == [("add", [], [20, 21, 34, 35])]
    assert [kind for kind, *_ in changes_in({23: 1}, large)] == ["add", "drop"]
    assert [kind for kind, *_ in changes_in({20: 1, 21: 1, 34: 1}, large)] == ["add", "drop"]


def test_only_the_three_greatest_changes_are_told_and_no_shred_of_a_great_one():
    assert [cells for _, cells, _ in changes_in({0: 0.6, 40: 0.9, 80: 0.8, 120: 0.7}, {})] == [[40], [80], [120]]
    assert changes_in(dict.fromkeys(range(10), 1) | {150: 0.9}, {}) == [("drop", list(range(10)), [])]


@pytest.fixture
def network():
    torch.manual_seed(0)
    config = MvamConfig("mvam-things", pooling="things", refinement=4, width=8, hidden=8, drift_down=0, drift_right=0)
    return build_network(config, 6, WORDS).eval().requires_grad_(False)


def test_each_clause_is_read_from_its_own_change(network):
    previous = previous_words(numbers("the thing moved and the thing moved and a thing"))[None, None]
    memory = torch.randn(1, 9, 8)
    other = memory.clone()
    other[:, 3:6] += 1  # the second change's vectors
    first, second = (network.write(each, previous)[0].log_probabilities[0, 0] for each in (memory, other))
    assert (first != second).any(-1).tolist()[:6] == [False] * 4 + [True] * 2


def test_an_empty_map_leaves_nothing_of_the_pictures(network):
    matching = network.match(torch.randn(4, 196, 6), torch.tensor([[0, 1], [2, 3]]))
    assert torch.equal(*network.pool(matching, torch.ones(2, 2, 196)))
    assert not torch.allclose(*network.pool(matching, torch.zeros(2, 2, 196)))


def test_only_a_noun_after_an_article_is_a_slot():
    said = as_slots(numbers("an orange turned orange and the teddy bear moved"), NOUN_NUMBERS, WORDS)
    assert " ".join(WORDS.decode(said.tolist())) == "a thing turned orange and the thing moved"


def test_names_share_the_slots_probability_and_choose_the_article(network):
    vocabulary = network.vocabulary
    a, an, thing, cup, apple = vocabulary.encode(["a", "an", "thing", "cup", "apple"])
    chances = torch.zeros(1, 3, len(vocabulary))
    chances[0, :, [cup, apple]] = torch.tensor([[0.75, 0.25], [0.1, 0.9], [1, 0]])
    decode = network.decoding(torch.randn(1, 9, 8), torch.zeros(1, 2, 196))
    named = with_names(decode, chances.log(), SimpleNamespace(vocabulary=vocabulary, words=NOUN_NUMBERS))

    previous = previous_words(numbers("a cup moved and an apple moved"))[None, None]
    words = named(previous, ())[0].log_probabilities[0, 0].exp()
    plain = decode(previous_words(numbers("a thing moved and a thing moved"))[None, None], ())[0]
    plain = plain.log_probabilities[0, 0].exp()
    assert words.sum(-1).tolist() == pytest.approx([1] * 7, abs=1e-5)
    assert words[1, cup] == pytest.approx(plain[1, cup] + 0.75 * plain[1, thing])
    assert words[5, apple] == pytest.approx(plain[5, apple] + 0.9 * plain[5, thing])
    assert (words[0, a], words[4, an]) == (plain[0, a], plain[4, a])

    state = ()
    for position in range(7):
        one_step, state = stepper(named)(previous[..., position], state)
        assert torch.allclose(one_step[0, 0].exp(), words[position], atol=1e-6)


def test_every_pasted_thing_has_a_noun():
    assert {PLAIN_NAMES.get(name, name) for name in COCO_CLASSES} | set(PHRASES) <= set(NOUNS)
    assert len(set(NOUNS)) == len(NOUNS) > 300


def test_each_clause_of_a_made_pair_gets_the_box_of_its_own_thing(tmp_path):
    """Things of one colour each, on grey. The colour under a clause's cells must be that of the thing it names."""
    colours = {"cup": (255, 0, 0), "dog": (0, 255, 0), "car": (0, 0, 255)}
    Image.new("RGB", (64, 64), "gray").save(tmp_path / "ground.png")
    for name, colour in colours.items():
        Image.new("RGBA", (40, 40), colour).save(tmp_path / f"{name}.png")
    photo = Photo(tmp_path / "ground.png", 1, {})
    cutouts = [Cutout(name, tmp_path / f"{name}.png") for name in colours]
    hits, counts = [], set()
    for family in range(12):
        for example in make_varied_family(str(family), photo, cutouts, [1] * 3, APART, tmp_path / str(family)):
            changes = true_changes(example, KINDS)
            counts.add(len(changes))
            for change, clause in zip(changes, example.captions[0].split(" and "), strict=False):
                side = int(change.kind == "add")
                if (name := clause.split()[1]) in colours:
                    cells = np.asarray(Image.open(example.pictures[side]).resize((14, 14))).reshape(196, 3)
                    hits.append(cells[change.cells[side]].mean(0).argmax() == np.argmax(colours[name]))
    assert counts == {0, 1, 2, 3}
    assert np.mean(hits) > 0.8  # some things are tinted; by chance it would be a third


def test_a_change_that_something_hides_is_not_proved():
    def square(side, corner):
        return Pasted("", Image.new("RGBA", (side, side)), corner, corner)

    cone, person, cup = square(10, 20), square(50, 0), square(12, 20)
    assert is_hidden(cone, {1: cone, 2: person}, {2: person})  # it stands behind the person
    assert is_hidden(cone, {1: cone}, {2: person})  # it may still do
    assert not is_hidden(cone, {2: person, 1: cone}, {2: person})  # it stood in front
    assert not is_hidden(cone, {1: cone}, {3: cup})  # it was replaced
    assert not is_hidden(person, {2: person, 1: cone}, {1: cone})


def test_boxes_that_do_not_fit_the_caption_teach_nothing():
    box = (0.1, 0.1, 0.3, 0.3)
    assert true_changes(Example("a", (), ("the cup moved",), boxes=((box,), ())), KINDS) is None
    assert true_changes(Example("a", (), ("the cup moved",)), KINDS) is None


def pairs_file(folder, fields):
    for name in "ab":
        Image.new("RGB", (8, 8)).save(folder / f"{name}.png")
    (folder / "pairs.jsonl").write_text('{"before": "a.png", "after": "b.png", "change": "move", ' + fields + "}\n")
    return folder / "pairs.jsonl"


def test_any_of_a_pairs_things_is_a_right_name(tmp_path):
    (example,) = open_dataset(pairs_file(tmp_path, '"things": ["book", "cup"], "boxes": null')).examples
    for caption, named in {
        "the cup moved": True,
        "the book moved and the cup moved": True,
        "the dog moved": False,
    }.items():
        verdict = judge_caption(caption.split(), example)
        assert (verdict.named, verdict.type_right) == (named, True)


def test_a_pairs_boxes_are_read_and_pixels_are_refused(tmp_path):
    (example,) = open_dataset(pairs_file(tmp_path, '"boxes": [[[0, 0.5, 0.25, 1]], []]')).examples
    assert example.boxes == (((0, 0.5, 0.25, 1),), ())
    with pytest.raises(InputError, match=r"pairs.jsonl, row 1: boxes must be two lists"):
        open_dataset(pairs_file(tmp_path, '"boxes": [[[0, 50, 25, 100]], []]'))
