"""The judge by the picture, against one plain pass of each model that it looks through."""

import torch
from transformers import AutoModel, AutoModelForImageTextToText, AutoProcessor, OwlViTForObjectDetection

from benchmarks.models import PHOTO, unseen
from benchmarks.timing import Rows, median_seconds, ratio
from captioning import judge
from captioning.core.pictures import Picture
from captioning.judges.picture.claims import Claim
from captioning.judges.picture.evidence import weigh
from captioning.models.hf.prompts import model_inputs, show_whole_picture_once
from captioning.models.looking import answerer, detector
from captioning.models.looking.eyes import shared_eyes

SIGLIP = "google/siglip-base-patch16-224"
CAPTION = "a cup on a saucer with a spoon"
FURTHER = ("fork", "napkin", "table", "cookie", "book", "bowl", "candle", "phone")


@torch.no_grad()
def measure() -> Rows:
    owl = OwlViTForObjectDetection.from_pretrained(detector.WEIGHTS.repository)
    smol = AutoModelForImageTextToText.from_pretrained(answerer.WEIGHTS.repository, dtype=torch.float32)
    siglip = AutoModel.from_pretrained(SIGLIP)
    for_owl, for_smol = (AutoProcessor.from_pretrained(each.WEIGHTS.repository) for each in (detector, answerer))
    show_whole_picture_once(for_smol.image_processor)

    def plain(number: int) -> None:
        picture = unseen(PHOTO, number)
        owl(**for_owl(text=[["a photo of a cup"]], images=picture, return_tensors="pt"))
        smol(**model_inputs(for_smol, [picture], "Is there a cup?"), logits_to_keep=1)
        siglip(input_ids=torch.ones(1, 64, dtype=torch.long), pixel_values=torch.zeros(1, 3, 224, 224))

    seen, eyes = Picture.of(PHOTO), shared_eyes("cpu")
    weigh([Claim("thing", "cup")], seen, eyes)
    passes, whole, further, claim = median_seconds(
        plain,
        lambda number: judge(unseen(PHOTO, number), CAPTION, device="cpu"),
        lambda number: judge(unseen(PHOTO, number), f"a {FURTHER[number]}", device="cpu"),
        lambda number: weigh([Claim("thing", FURTHER[-1 - number])], seen, eyes),
        rounds=3,
    )
    yield "Judging a photo ÷ one plain pass of each model that looks", ratio(whole, passes), "≤ 1.5"
    yield "A further claim ÷ those passes", ratio(claim, passes), "≤ 0.1"
    yield "A further caption of one claim, with its support ÷ those passes", ratio(further, passes), ""
