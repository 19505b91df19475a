"""The parts of "wwt-open": its nouns, its grammar and its search; and what the shipped model makes of them."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

import captioning
from captioning import InputError
from captioning.core.checkpoints import Noun
from captioning.core.decoding import Rules, search
from captioning.core.storage import ASSETS
from captioning.core.tokens import END, SPECIAL, START, Vocabulary, tokenize
from captioning.figures.views import things_named
from captioning.models.wwt.grammar import ADJECTIVE, MASS, PLURAL, SINGULAR, Grammar
from captioning.models.wwt.nouns import OpenNouns, forms_of, takes_an
from captioning.server.registry import Registry
from tests.frozen import FROZEN
from train.wwt import nouns as choosing
from train.wwt.grammar import find_patterns
from train.wwt.naming import holds_a_name, read_labels

RACCOON = ASSETS / "examples" / "raccoon.jpg"
NOUNS = [
    Noun("animal", "animals", "animal", ""),
    Noun("bird", "birds", "animal", "animal"),
    Noun("heron", "herons", "animal", "bird"),
    Noun("egret", "egrets", "animal", "bird"),
    Noun("dog", "dogs", "animal", "animal"),
    Noun("cup", "cups", "object", ""),
    Noun("flask", "flasks", "object", ""),
    *(Noun(f"tool {number}", f"tools {number}", "object", "") for number in range(40)),
]
WORDS = Vocabulary([*SPECIAL, *"a bird birds dog cup cups".split()])
CONCEPT_OF = {"bird": 0, "birds": 0, "dog": 1, "cup": 2, "cups": 2}


@pytest.fixture
def nouns():
    """Each noun's phrase has an axis of its own."""
    nouns = OpenNouns(NOUNS, WORDS, CONCEPT_OF)
    nouns.vectors.copy_(torch.eye(len(NOUNS), 768))
    return nouns


def subject_of(nouns, **chances):
    given = torch.tensor([chances.get(noun.name, 0.0) for noun in NOUNS])
    probabilities = nouns.probabilities(given)
    row = nouns.most_telling(probabilities)
    return NOUNS[row].name, pytest.approx(float(probabilities[row]))


def test_between_near_kinds_the_broader_one_is_said(nouns):
    assert subject_of(nouns, heron=0.9, egret=0.05) == ("heron", 0.9)
    assert subject_of(nouns, heron=0.45, egret=0.4, bird=0.1) == ("bird", 0.95)
    assert subject_of(nouns, heron=0.3, dog=0.33, animal=0.3) == ("animal", 0.93)


def test_a_photo_that_is_like_no_phrase_leaves_the_chance_to_none(nouns):
    photos = torch.zeros(2, 768)
    photos[0, 2] = photos[1, 700] = 1
    heron, nothing = nouns.chances(photos)
    assert heron[2] > 0.99 and nothing.sum() < 0.01


def test_a_noun_borrows_from_what_is_like_it_and_each_form_from_its_own(nouns):
    concepts, (singular, plural) = nouns.borrowed(nouns.vectors[2], 2)
    assert concepts.sum() == pytest.approx(1) and concepts[0] > concepts[1] > concepts[2]
    assert WORDS.decode(singular.nonzero()[:, 0]) == ["bird", "dog", "cup"]
    assert WORDS.decode(plural.nonzero()[:, 0]) == ["birds", "cups"] and plural.sum() == pytest.approx(1)
    assert nouns.borrowed(nouns.vectors[6], 6)[0].argmax() == CONCEPT_OF["cup"]


def test_articles_and_numbers():
    assert all(map(takes_an, ["otter", "egret", "umbrella", "hourglass", "urn"]))
    assert not any(map(takes_an, ["heron", "unicycle", "ewe", "ukulele", "utensil"]))
    assert forms_of(Noun("goggles", "goggles", "object", "")) == ("", "goggles")
    assert forms_of(Noun("deer", "deer", "animal", "")) == ("deer", "")


def test_the_nouns_are_chosen_by_what_the_text_tower_tells_apart(monkeypatch):
    """Here a phrase lies along its synset's ancestors, but for one that means nothing, and one that copies another."""
    table = choosing._table()
    generator = torch.Generator().manual_seed(0)
    axes = {synset: torch.randn(256, generator=generator) for synset in sorted(table["hypernyms"])}

    def vector(name):
        name = {"cat": "dog"}.get(name, name)
        own = torch.randn(256, generator=torch.Generator().manual_seed(sum(map(ord, name)) * len(name)))
        if name == "horse" or name not in table["nouns"]:
            return own
        return 1.5 * own + sum(axes[each] for each in choosing._ancestors(table["nouns"][name]["senses"][0])[:6])

    def text_vectors(phrases):
        names = [phrase.split(" ", 4)[-1] for phrase in phrases]
        return {"phrases": torch.nn.functional.normalize(torch.stack([*map(vector, names)]))}

    monkeypatch.setattr(choosing, "text_vectors", text_vectors)
    chosen, vectors = choosing.choose_nouns(2500, learned={"dog"}, other_words={"duck"})
    by_name = {noun.name: noun for noun in chosen}
    assert len(vectors) == len(chosen) == len(by_name) > 1000
    assert by_name[by_name["owl"].broader].broader == "bird" and by_name["wolf"].plural == "wolves" and "dog" in by_name
    assert by_name.keys().isdisjoint({"cat", "horse", "duck", "bitch", "vertebrate", "teacher"})
    assert all(noun.broader in by_name for noun in chosen if noun.broader)


# ── The grammar ───────────────────────────────────────────────────────────────────────────────────────────────────────

CAPTIONS = [
    *["a small brown dog is running on the grass", "a dog on a tennis court", "two dogs are running on grass"] * 50,
    *["an old dog on a bench", "a bench on the grass", "a black and white dog is running"] * 50,
]
CAPTION_WORDS = Vocabulary().extended(map(tokenize, CAPTIONS), 1)


def breaches(caption, slot=None):
    """The words that the grammar holds against it. `slot` is a noun, its relative, and whether it takes "an"."""
    grammar = Grammar(find_patterns(CAPTIONS, CAPTION_WORDS), CAPTION_WORDS)
    noun, relative, has_an = slot or ("", "dog", False)
    borrowed = torch.eye(len(CAPTION_WORDS))[CAPTION_WORDS.encode([relative])][None]
    words = Vocabulary([*CAPTION_WORDS.words, noun])

    def indifferent(last, state):
        return torch.zeros(1, 1, len(words)), ()

    step = grammar.enforced(indifferent, borrowed, torch.tensor([[1.0 if has_an else -1.0]]))
    found, state, last = [], (), START
    for word in [*words.encode(caption.split()), END]:
        scores, state = step(torch.tensor([[last]]), state)
        found += words.decode([word]) * bool(scores[0, 0, word] < 0)
        last = word
    return found


def test_words_get_the_classes_that_the_captions_give_them():
    classes = dict(zip(CAPTION_WORDS.words, find_patterns(CAPTIONS, CAPTION_WORDS).classes, strict=True))
    assert [classes[word] for word in ("dog", "dogs", "grass", "brown", "on", "an")] == [
        *(SINGULAR, PLURAL, MASS, ADJECTIVE, "on", "a")
    ]


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("a small brown dog is running on the grass", []),
        ("an old black and brown bench on a tennis court", []),
        ("a dog is grass", ["grass"]),
        ("a small brown", ["<end>"]),
        ("a black and white", ["<end>"]),
        ("a old dog on a bench", ["old"]),
        ("a small dogs are running on grass", ["dogs"]),
        ("a dog bench on the grass", ["bench"]),
    ],
)
def test_the_grammar_objects_only_where_a_caption_leaves_the_patterns(caption, expected):
    assert breaches(caption) == expected


def test_an_open_noun_has_its_relatives_class_and_its_own_article():
    assert breaches("an otter is running", ("otter", "dog", True)) == []
    assert breaches("a otter is running", ("otter", "dog", True)) == ["otter"]
    assert breaches("a dog on a moss", ("moss", "grass", False)) == ["moss"]


def test_the_patterns_of_a_model_that_training_started_from_are_kept():
    known = find_patterns(CAPTIONS, CAPTION_WORDS)
    grown = find_patterns(["dog seen"], Vocabulary([*CAPTION_WORDS.words, "seen"]), known)
    assert set(known.triples) < set(grown.triples) and grown.classes[:-1] == known.classes


# ── The search ────────────────────────────────────────────────────────────────────────────────────────────────────────


def test_with_a_brevity_cost_an_end_counts_even_where_it_is_not_the_best_next_step():
    """Word 3 can end at 10%. Going on to word 4 is likelier, but leads to an end of one in a million."""
    after = {START: {3: 1.0}, 3: {4: 0.9, END: 0.1}, 4: {5: 1.0}, 5: {END: 1e-6}}

    def step(words, state):
        rows = [[after.get(word, {}).get(n, 0.0) for n in range(6)] for word in words.flatten().tolist()]
        return torch.tensor(rows).log().view(*words.shape, 6), ()

    rules = Rules(8, brevity_costs=torch.tensor([0.0, 0.5, 7.0]))
    captions = search(step, [[]] * 3, 1, rules, torch.device("cpu"))
    assert [caption.words for caption in captions] == [[3, 4, 5], [3], [3, 4, 5]]
    assert not any(caption.cut_off for caption in captions)


# ── Scoring ───────────────────────────────────────────────────────────────────────────────────────────────────────────


def test_a_name_counts_only_as_whole_words():
    assert holds_a_name("two sea lions on a rock".split(), ["Sea lion"]) and holds_a_name(["three", "mice"], ["mouse"])
    assert not holds_a_name("a catfish by the sea and a lion".split(), ["cat", "sea lion"])


def test_labels_are_read_however_they_were_saved_and_a_bad_line_is_named(tmp_path):
    file = tmp_path / "labels.jsonl"
    line = json.dumps({"image": "é.jpg", "names": ["owl"], "other": 1}, ensure_ascii=False)
    file.write_bytes(f"{line}\r\n\r\n".encode("utf-8-sig"))
    assert [(each.pictures, each.captions) for each in read_labels(file)] == [((tmp_path / "é.jpg",), ("owl",))]
    file.write_text(f'{line}\n{{"image": "b.jpg"}}\n', encoding="utf-8")
    with pytest.raises(InputError, match=r"labels.jsonl, line 2: .*names"):
        read_labels(file)


# ── The shipped model ─────────────────────────────────────────────────────────────────────────────────────────────────


def test_an_unlearned_animal_is_named_with_its_own_probability_and_map(theme_model):
    explanation = theme_model.explain(RACCOON)
    assert "raccoon" not in theme_model.info.concepts and explanation.concept_names[-1] == "raccoon"
    position = explanation.words.index("raccoon")
    assert explanation.detected[-1] > 0.5 and explanation.concepts[position, -1] > 0.1
    assert explanation.spatial[position][2:11, 4:12].sum() > 0.7  # its face
    assert explanation.pull[position, -1] > 0.5 and (explanation.pull[position + 1 :, -1] < 0.05).all()

    forced = theme_model.explain(RACCOON, caption=explanation.caption)
    np.testing.assert_allclose(forced.probabilities, explanation.probabilities, atol=1e-5)
    np.testing.assert_allclose(forced.spatial, explanation.spatial, atol=1e-5)


def test_it_is_switched_off_and_hidden_like_any_concept(theme_model):
    own = theme_model.explain(RACCOON)
    assert "raccoon" not in theme_model.explain(RACCOON, concepts={"raccoons": 0}).caption
    its_map = own.spatial[own.words.index("raccoon")]
    hidden = theme_model.explain(RACCOON, hidden=its_map > 1e-4)
    elsewhere = theme_model.explain(RACCOON, hidden=its_map < 1e-6)
    assert hidden.detected[-1] < 0.3 * own.detected[-1] < elsewhere.detected[-1]


@pytest.mark.parametrize("noun", ["otter", "sea lion", "quokka"])
def test_any_noun_can_be_switched_on(theme_model, cat, noun):
    explanation = theme_model.explain(cat, concepts={"cat": 0, noun: 1})
    assert noun in explanation.caption and "a otter" not in explanation.caption and "cat" not in explanation.words
    assert explanation.detected[explanation.concept_names.index(noun)] == 1
    assert noun in things_named(explanation).values()  # so it gets a colour, whether or not the tagger knows it
    assert any("none of the model's lists" in notice for notice in explanation.notices) == (noun == "quokka")


def test_what_is_no_noun_or_finds_no_room_is_refused(theme_model, cat):
    for word in ("quickly", "<b>", "x" * 41):
        with pytest.raises(InputError, match="nor the name of a thing"):
            theme_model.explain(cat, concepts={word: 1})
    with pytest.raises(InputError, match=r"no room for 'yak'.*otter, heron, flask, abacus"):
        theme_model.explain(cat, concepts=dict.fromkeys(["otter", "heron", "flask", "abacus", "yak"], 1))


def test_a_forced_noun_gets_a_map_and_little_probability_where_it_is_absent(theme_model, cat):
    explanation = theme_model.explain(cat, caption="a salamander")
    assert explanation.concept_names[-1] == "salamander" and not explanation.notices
    assert explanation.probabilities[1] < 1e-3


def test_where_nothing_fits_it_says_so(theme_model):
    explanation = theme_model.explain(Image.new("RGB", (99, 99), "gray"))
    assert "object" in explanation.words and explanation.notices[-1].startswith("None of the")


def test_a_run_keeps_each_photos_nouns_and_its_neighbours_change_nothing(theme_model, cat, tmp_path):
    for photo in (cat, RACCOON):
        (tmp_path / photo.name).write_bytes(photo.read_bytes())
    run = captioning.analyze(tmp_path, [theme_model], out=tmp_path / "a.run", curves=0, progress=False)
    for key, photo in zip(run.ids, (cat, RACCOON), strict=True):
        stored, alone = run.explanation(key), theme_model.explain(photo)
        assert (stored.words, stored.concept_names) == (alone.words, alone.concept_names)
        assert stored.open_words == alone.open_words
        np.testing.assert_allclose(stored.detected, alone.detected, atol=0.01)


def test_a_run_of_earlier_shipped_weights_says_how_to_get_them_and_finds_them_under_any_name(cat, tmp_path):
    earlier = captioning.load(FROZEN / "wwt-grounded")
    earlier.name = earlier.source = "wwt-rl"
    (tmp_path / cat.name).write_bytes(cat.read_bytes())
    run = captioning.analyze(tmp_path, [earlier], out=tmp_path / "a.run", curves=0, progress=False)
    with pytest.raises(InputError, match=r"assets/checkpoints/wwt-rl of the release.*--checkpoint"):
        Registry().model_of_run(run, "wwt-rl")
    found = Registry([FROZEN / "wwt-grounded"]).model_of_run(run, "wwt-rl")
    assert found.info.fingerprint == earlier.info.fingerprint
