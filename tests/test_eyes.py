"""The pretrained models that the judge looks through, against their library's own way of running them."""

import pytest
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor, OwlViTForObjectDetection, OwlViTProcessor

import captioning
from captioning.core.eyes import Question
from captioning.core.pictures import Picture
from captioning.core.storage import ASSETS
from captioning.models.backbones.backbone import squash
from captioning.models.looking import answerer, detector
from captioning.models.looking import eyes as real_eyes

FIELD = ASSETS / "examples" / "field.jpg"  # a dog on the left, a person in the middle and a horse on the right


@pytest.fixture(scope="module")
def eyes():
    """In float32, and freed again after this file."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAPTION_LENS_LOOK", "1")
        patch.setattr(real_eyes, "fast_dtype", lambda device: torch.float32)
        own = real_eyes.PretrainedEyes(torch.device("cpu"))
        patch.setattr(real_eyes, "_eyes_on", lambda device: own)
        yield own


def test_a_real_photo_bears_out_what_is_in_it_and_nothing_else(eyes):
    verdict = captioning.judge(FIELD, "a dog and a horse near a piano")
    assert list(verdict.wrong_words) == [7] and verdict.marks[1] and verdict.marks[4]
    (dog,), (horse,) = ([seen.box for seen in verdict.sightings if seen.position == n] for n in (1, 4))
    assert dog[2] < 0.4 < 0.6 < horse[0]
    true, false = (captioning.judge(FIELD, text).support for text in ("a horse in a field", "a bus in a city"))
    assert true > 0.5 > false
    assert captioning.judge(FIELD, "a horse is on the left").mistake == "wrong place"


@torch.no_grad()
def test_questions_asked_together_get_the_librarys_answers_to_each(eyes):
    questions = [Question("Is there a cow?"), Question("What color is the horse?", ("White", "Brown"))]
    found = eyes.answer(Picture.of(FIELD), questions)
    name, revision = answerer.WEIGHTS.repository, answerer.WEIGHTS.revision
    network = AutoModelForImageTextToText.from_pretrained(name, revision=revision, dtype=torch.float32)
    processor = AutoProcessor.from_pretrained(name, revision=revision)
    processor.image_processor.do_image_splitting = processor.image_processor.do_resize = False
    picture = squash(captioning.load_image(FIELD), answerer.SIDE)
    content = [{"type": "image", "image": picture}, {"type": "text", "text": questions[1].text}]
    inputs = processor.apply_chat_template(
        [{"role": "user", "content": content}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )
    logits = network(**inputs).logits[0, -1]
    expected = [logits[processor.tokenizer.encode(f" {answer}")[0]].item() for answer in questions[1].answers]
    assert found[1] == pytest.approx(expected, abs=1e-3)


@torch.no_grad()
def test_the_best_box_is_the_librarys(eyes):
    ((best, *_), _) = eyes.detect(Picture.of(FIELD), ["horse", "red fire engine"])
    name, revision = detector.WEIGHTS.repository, detector.WEIGHTS.revision
    picture = squash(captioning.load_image(FIELD), detector.SIDE)
    inputs = OwlViTProcessor.from_pretrained(name, revision=revision)(
        text=[["a photo of a horse"]], images=picture, return_tensors="pt"
    )
    output = OwlViTForObjectDetection.from_pretrained(name, revision=revision)(**inputs)
    x, y, width, height = output.pred_boxes[0, output.logits.argmax()].tolist()
    assert best.logit == pytest.approx(output.logits.max().item(), abs=1e-3)
    assert best.box == pytest.approx((x - width / 2, y - height / 2, x + width / 2, y + height / 2), abs=1e-3)
