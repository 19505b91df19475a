"""Verdicts on photo captions."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from captioning.core.english.lexicon import lemma
from captioning.core.english.phrases import content_positions, thing_positions
from captioning.core.errors import InputError
from captioning.core.example import Example, Instance, Mention
from captioning.core.tokens import tokenize
from captioning.core.verdict import MISTAKES, Chair
from captioning.data.instances import COCO_CLASSES
from captioning.data.layouts import open_dataset
from captioning.data.manifest import example_from_json, example_to_json
from captioning.judges import LOOKED, ReferenceJudge, boxes_of, judge_caption, where_it_looked
from captioning.judges.chair import Synonyms, classes_of, noun_for, read_synonyms

TOP_LEFT, BOTTOM_RIGHT = (0.0, 0.0, 0.4, 0.4), (0.6, 0.6, 1.0, 1.0)
WRONG_PLACE, MISNAMED = LOOKED


def photo(*references, labels=None):
    instances = None if labels is None else tuple(Instance(name, TOP_LEFT) for name in labels)
    return Example("photo", (Path("photo.jpg"),), references, instances=instances)


def marked(caption, verdict, mark):
    return [word for word, given in zip(caption.split(), verdict.marks, strict=True) if given is mark]


DOGS = photo(
    "Four brown dogs run past a woman on a lawn.",
    "A lady watches four dogs play near a table.",
    "Some brown dogs and a woman in a park.",
    labels=["dog"] * 4 + ["person", "dining table", "frisbee"],
)


@pytest.mark.parametrize(
    "caption",
    [
        "a person with some puppies on a court",
        "The image shows four dogs. It appears calm overall.",
        "A skateboarder -lrb- far away -rrb- and her terriers .",
        "there are no cats, horses or sheep here, only dogs",
        "dogs chase a frisbee",
        "a woman in red and a woman in blue",
        "a dog with its collar on",
        "brown and white dogs",
        "a couple of baby animals and an orange frisbee",
        "a woman who is not holding a ball, and doesn't have any cats",
        "dogs with cat-like ears and a pizza-shaped frisbee",
    ],
)
def test_true_captions_pass(caption):
    for words in (caption.split(), tokenize(caption)):
        verdict = judge_caption(words, DOGS)
        assert (verdict.outcome, verdict.mistake) == ("right", ""), verdict.reason
        assert False not in verdict.marks and True in verdict.marks


@pytest.mark.parametrize(
    ("caption", "mistake", "words", "reason"),
    [
        (
            "a dog chases two Sheep.",
            "hallucination",
            ["Sheep."],
            "No sheep is labelled in this photo, and no reference",
        ),
        ("a woman eats a hot dog", "hallucination", ["hot", "dog"], "No hot dog is labelled"),
        ("a table with a table", "repeat", ["table"], "brought in twice"),
        ("a dog on the lawn on the lawn", "repeat", ["on", "the", "lawn"], "twice running"),
        ("two dogs on a lawn", "wrong count", ["two"], "count 4"),
        ("black dogs on a lawn", "wrong color", ["black"], "brown, not black"),
        ("the dogs are black", "wrong color", ["black"], "brown, not black"),
        ("a man with dogs", "wrong gender", ["man"], "someone female"),
        ("a dog next to a", "broken caption", ["a"], "breaks off"),
        ("a dog sitting on", "broken caption", ["on"], "breaks off"),
        ("", "empty caption", [], "empty"),
        (". </s>", "empty caption", [], "empty"),
    ],
)
def test_each_mistake_has_its_kind_its_words_and_its_reason(caption, mistake, words, reason):
    verdict = judge_caption(caption.split(), DOGS)
    assert (verdict.outcome, verdict.mistakes) == ("wrong", (mistake,))
    assert marked(caption, verdict, False) == words
    assert reason in verdict.reason
    assert all(verdict.reasons[n] == verdict.reason for n, mark in enumerate(verdict.marks) if mark is False)


def test_counts_and_colours_are_wrong_only_where_the_references_agree():
    divided = photo("two red kites", "three blue kites", "some kites", labels=["kite"] * 3)
    assert judge_caption("five green kites".split(), divided).outcome == "right"
    undercounted = photo("two kites", "two kites in the sky", labels=["kite"] * 3)
    assert judge_caption("three kites".split(), undercounted).marks == (True, True)
    assert judge_caption("five kites".split(), undercounted).mistake == "wrong count"


@pytest.mark.parametrize("labels", [None, ["person", "hot dog"]])
def test_a_man_is_a_person_and_a_dog_is_no_hot_dog(labels):
    verdict = judge_caption("a man eats a dog".split(), photo("a person eats a hot dog", labels=labels))
    assert verdict.marks == (None, True, None, None, False)
    assert verdict.misnamed == (4,)
    assert verdict.mistake == ("hallucination" if labels else "wrong thing")


def test_a_thing_in_no_reference_is_no_mistake():
    verdict = judge_caption("dogs with a frisbee by a fountain".split(), DOGS)
    assert (verdict.outcome, verdict.unreferenced) == ("right", (3, 6))
    assert (verdict.marks[3], verdict.marks[6]) == (True, None)  # the frisbee is labelled; fountains never are
    unlabelled = judge_caption("dogs and a sheep".split(), replace(DOGS, instances=None))
    assert (unlabelled.outcome, unlabelled.unreferenced, unlabelled.chair) == ("not judged", (3,), None)


@pytest.mark.parametrize(
    ("caption", "example"),
    [
        ("un chien court sur la plage", DOGS),
        ("dos perros en la playa", DOGS),
        ("草地上有一只狗", DOGS),
        ("a sunny day", DOGS),
        pytest.param("a dog and " * 300, DOGS, id="endless"),
        ("a dog", photo()),
        ("a dog", photo("ein Hund läuft am Strand")),
    ],
)
def test_what_cannot_be_checked_is_not_judged(caption, example):
    verdict = judge_caption(caption.split(), example)
    assert (verdict.outcome, verdict.mistake) == ("not judged", "")
    assert not any(verdict.marks) and verdict.reason.endswith(".")


def test_chair_counts_each_mention_against_labels_and_references():
    example = photo("a man on a sofa", labels=["cat"])
    verdict = judge_caption("a boy and a kitten on a couch with a puppy and a poodle".split(), example)
    assert verdict.chair == Chair(("person", "cat", "couch", "dog", "dog"), ("dog", "dog"), ("cat", "couch", "person"))
    assert verdict.hallucinated == (10, 13)
    assert judge_caption(["a", "cat"], photo(labels=[])).chair == Chair(("cat",), ("cat",))
    assert judge_caption(["a", "man"], photo("a couple of dogs", labels=[])).mistake == "hallucination"
    assert judge_caption([], example).chair == Chair((), (), ("cat", "couch", "person"))


def test_every_coco_class_is_known_by_its_own_name():
    assert len(COCO_CLASSES) == 80
    for name in COCO_CLASSES:
        assert classes_of(noun_for(name)) == (name,)
        assert judge_caption(f"the {name} on a lawn".split(), photo(labels=[])).chair.hallucinated == (name,)


def test_the_authors_synonyms_replace_ours(tmp_path):
    file = tmp_path / "synonyms.txt"
    file.write_text("person, baby, pilot\ndog, doggo\nelephant\nhot dog\ndining table, table,  desk\n")
    words = "doggos and a baby elephant eat hot dogs by a cat on a desk".split()
    verdict = judge_caption(words, photo("a table", labels=["elephant"]), read_synonyms(file))
    assert verdict.chair == Chair(
        ("dog", "elephant", "hot dog", "dining table"), ("dog", "hot dog"), ("dining table", "elephant")
    )
    assert verdict.hallucinated == (0, 6, 7)
    (tmp_path / "other.txt").write_text("alpha, beta\n")
    for name, cause in (("other.txt", "none of COCO's classes"), ("absent.txt", "No such file")):
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            read_synonyms(tmp_path / name)


def test_words_by_their_part_of_speech():
    words = "The image shows a skateboarder, who skis past two hot dogs. It appears calm.".split()
    assert [words[n] for n in thing_positions(words)] == ["skateboarder,", "hot", "dogs."]
    words = "A brown dog is running in the picture".split()
    assert [words[n] for n in content_positions(words)] == ["brown", "dog", "running"]
    assert content_positions("un chien dort .".split()) == [0, 1, 2]
    assert [lemma(word) for word in ("Dogs,", "men", "running", "snowboarders")] == ["dog", "man", "run", "snowboarder"]


def maps_peaking_at(row, column, words):
    """On a grid that no shipped model has."""
    maps = np.zeros((len(words), 5, 8), np.float32)
    maps[:, row, column] = 1
    return maps


def test_only_a_misnaming_looked_right_and_misnamed():
    instances = (Instance("cat", TOP_LEFT), Instance("person", BOTTOM_RIGHT))
    example = replace(photo("a man and a black cat", "a man feeds a black cat"), instances=instances)

    def looked(caption, row, column):
        words = caption.split()
        spatial = maps_peaking_at(row, column, words)
        return where_it_looked(judge_caption(words, example), words, example, spatial=spatial)

    assert looked("a man and a dog", 0, 0) == MISNAMED
    assert looked("a man and a dog", 4, 7) == WRONG_PLACE  # the man has his own word
    assert looked("a red cat", 0, 0) == looked("a woman", 4, 7) == MISNAMED
    assert looked("a red cat", 4, 7) == looked("a woman", 0, 0) == WRONG_PLACE
    assert looked("a cat and a cat", 0, 0) == looked("a cat", 0, 0) == ""


def test_boxes_come_from_instances_or_mentions_through_synonyms():
    words = "a guy and a small kitten by a tree".split()
    labelled = replace(photo(), instances=(Instance("cat", TOP_LEFT), Instance("person", BOTTOM_RIGHT)))
    caption = "A man pets two cats ."
    mentions = (Mention(caption, 0, 2, (BOTTOM_RIGHT,)), Mention(caption, 3, 5, (TOP_LEFT,)))
    for example in (labelled, replace(photo(caption), mentions=mentions)):
        assert [boxes_of(words, n, example) for n in (0, 1, 4, 5, 8)] == [
            (),
            (BOTTOM_RIGHT,),
            (TOP_LEFT,),
            (TOP_LEFT,),
            (),
        ]


def write_coco(folder, **changes):
    """The official layout. Photo 1 has a dog, photo 2 has nothing, and photo 3 was not labelled."""
    (folder / "annotations").mkdir(exist_ok=True)
    images = [{"id": n, "file_name": f"{n}.jpg", "width": 200, "height": 100} for n in (1, 2, 3)]
    captions = {"images": images, "annotations": [{"image_id": n, "caption": "a dog"} for n in (1, 2, 3)]}
    instances = {
        "images": images[:2],
        "categories": [{"id": 18, "name": "dog"}],
        "annotations": [{"image_id": 1, "category_id": 18, "bbox": [50, 10, 160, 40]}],
    }
    (folder / "annotations" / "captions_val2014.json").write_text(json.dumps(captions))
    (folder / "annotations" / "instances_val2014.json").write_text(json.dumps(instances | changes))
    (folder / "annotations" / "instances_train2014.json").write_text("another split's, and never read")


def test_instances_are_read_beside_captions_and_stored(tmp_path):
    write_coco(tmp_path)
    examples = open_dataset(tmp_path).examples
    assert [example.instances for example in examples] == [(Instance("dog", (0.25, 0.1, 1.0, 0.5)),), (), None]
    stored = [json.loads(json.dumps(example_to_json(example, tmp_path))) for example in examples]
    assert {example_from_json(fields, tmp_path) for fields in stored} == set(examples)
    assert "instances" not in stored[2]  # as in runs from before instances were read


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"categories": []}, "category 18"),
        ({"images": [{"id": 1}]}, "no 'width'"),
        ({"images": [{"id": 1, "width": 0, "height": 0}]}, "no size"),
        ({"annotations": [{"image_id": 1, "category_id": 18, "bbox": [1, 2]}]}, "layout"),
        ({"annotations": [{"image_id": 1, "category_id": 18, "bbox": [float("nan"), 2, 3, 4]}]}, "four numbers"),
    ],
)
def test_a_damaged_instances_file_is_named(tmp_path, changes, cause):
    write_coco(tmp_path, **changes)
    with pytest.raises(InputError, match=rf"instances_val2014\.json.*{cause}"):
        open_dataset(tmp_path)


WORDS = "a the dog hot two red and , . is not no gone moved left of it something -lrb- 's orange new before".split()


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=6), max_size=12))
def test_any_words_get_a_whole_verdict(words):
    pair = Example("pair", (Path("a"), Path("b")), ("the dog moved left", " ".join(words)))
    for example in (DOGS, photo(" ".join(words)), pair):
        verdict = judge_caption(words, example)
        assert len(verdict.marks) == len(verdict.reasons) == len(words)
        assert (verdict.outcome == "wrong") == (verdict.mistake in MISTAKES)
        assert verdict.reason and all(
            reason for reason, mark in zip(verdict.reasons, verdict.marks, strict=True) if mark is not None
        )


def test_the_tagger_loads_late_and_once_for_many_threads():
    script = """
import sys
from concurrent.futures import ThreadPoolExecutor
from captioning.core.english.phrases import thing_positions
assert not {"textblob", "lemminflect", "nltk", "torch"} & set(sys.modules)
captions = [["the", noun, "sleeps"] for noun in "cat dog horse sheep cow bear zebra bird".split()]
print(*ThreadPoolExecutor(8).map(thing_positions, captions))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["[1]"] * 8


def test_a_refusal_is_not_judged():
    assert judge_caption("I'm sorry, I can't identify people in photos.".split(), DOGS).outcome == "not judged"


@pytest.mark.parametrize(
    ("caption", "absent"),
    [
        ("A bowl holds some Granny Smiths.", ()),
        ("A Bowl Beside a Baseball Player", ("person",)),
        ("A bowl is not touching the cat.", ("cat",)),
        ("A bowl is not far from a cat.", ("cat",)),
        ("A bowl, and there are not really any cats.", ()),
    ],
)
def test_names_and_denials_hide_only_what_they_should(caption, absent):
    fruit = photo("Apples in a bowl.", labels=["apple", "bowl"])
    assert judge_caption(caption.split(), fruit).chair.hallucinated == absent


def test_the_judges_fingerprint_follows_its_synonyms_and_not_their_files_name():
    example = Example("a", (Path("a.jpg"),), instances=(Instance("dog", (0, 0, 1, 1)),))
    strict, lenient = (ReferenceJudge(Synonyms("a.txt", {"dog": "dog", "cat": name})) for name in ("cat", "dog"))
    assert [judge(["a", "cat"], example).chair.hallucinated for judge in (strict, lenient)] == [("cat",), ()]
    assert len({judge.fingerprint for judge in (strict, lenient, ReferenceJudge())}) == 3
    assert ReferenceJudge(replace(strict.synonyms, name="b.txt")).fingerprint == strict.fingerprint
