"""OWL-ViT (Minderer et al., 2022): it proposes 576 boxes in a picture once, and then scores them for any noun."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from cachetools import LRUCache
from PIL import Image
from torch import Tensor
from torchvision.ops import box_convert, nms

from captioning.core.eyes import Detection
from captioning.models.backbones.backbone import normalised
from captioning.models.backbones.networks import Files, from_folder
from captioning.models.backbones.weights import HubWeights

WEIGHTS = HubWeights(
    "google/owlvit-base-patch32",
    "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    {
        "config.json": "b5934e0d2933194b",
        "merges.txt": "9fd691f7c8039210",
        "vocab.json": "e089ad92ba36837a",
        "special_tokens_map.json": "f118ab3a983206e4",
        "tokenizer_config.json": "da35aceebeda2adf",
        "model.safetensors": "4dbe0399f0b7d7c8",
    },
)
SIDE = 768
_MEAN, _DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)  # CLIP's
_PHRASE = "a photo of a {}"
_PHRASE_TOKENS = 16
_SAME_THING = 0.3  # the overlap (IoU) from which two boxes are taken to show one thing
_MOST_BOXES = 14  # a caption counts up to twelve
_REMEMBERED_NOUNS = 5000


class Proposals(NamedTuple):
    boxes: Tensor  # [boxes, 4]: left, top, right and bottom, from 0 to 1
    features: Tensor  # [boxes, channels]


class Detector:
    def __init__(self, files: Files, device: torch.device, dtype: torch.dtype) -> None:
        from transformers import CLIPTokenizer, OwlViTForObjectDetection

        self.device = device
        self.dtype = dtype
        self.network, folder = from_folder(OwlViTForObjectDetection, files, dtype)
        self.network.to(device)
        self._tokenizer = CLIPTokenizer.from_pretrained(folder)
        self._vectors: LRUCache[str, Tensor] = LRUCache(_REMEMBERED_NOUNS)

    def propose(self, image: Image.Image) -> Proposals:
        pixels = normalised([image], SIDE, _MEAN, _DEVIATION, self.device)
        grid, _ = self.network.image_embedder(pixels.to(self.dtype))
        features = grid.flatten(1, 2)
        boxes = self.network.box_predictor(features, grid)[0].float()
        return Proposals(box_convert(boxes, "cxcywh", "xyxy").clamp(0, 1).cpu(), features[0])

    def detect(self, proposals: Proposals, nouns: Sequence[str]) -> list[list[Detection]]:
        queries = self.noun_vectors(nouns).to(self.device, self.dtype)
        logits, _ = self.network.class_predictor(proposals.features[None], queries[None])
        return [_distinct(proposals.boxes, of_a_noun) for of_a_noun in logits[0].float().cpu().T]

    def noun_vectors(self, nouns: Sequence[str]) -> Tensor:
        """[nouns, channels], on the processor, and each of length 1."""
        vectors = {noun: self._vectors[noun] for noun in nouns if noun in self._vectors}
        if new := [noun for noun in dict.fromkeys(nouns) if noun not in vectors]:
            vectors |= dict(zip(new, self._encoded(new), strict=True))
            self._vectors.update(vectors)
        return torch.stack([vectors[noun] for noun in nouns])

    def _encoded(self, nouns: Sequence[str]) -> Tensor:
        phrases = [_PHRASE.format(noun) for noun in nouns]
        tokens = self._tokenizer(phrases, padding=True, truncation=True, max_length=_PHRASE_TOKENS, return_tensors="pt")
        towers = self.network.owlvit
        pooled = towers.text_model(tokens["input_ids"].to(self.device)).pooler_output
        return F.normalize(towers.text_projection(pooled).float(), dim=-1).cpu()


def _distinct(boxes: Tensor, logits: Tensor) -> list[Detection]:
    kept = nms(boxes, logits, _SAME_THING)[:_MOST_BOXES]
    return [
        Detection(tuple(box), logit) for box, logit in zip(boxes[kept].tolist(), logits[kept].tolist(), strict=True)
    ]
