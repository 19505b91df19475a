"""What the check uses in place of downloads and data. All of it has the real thing's size, and seeded values."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import islice, product
from pathlib import Path
from random import Random
from unittest.mock import patch

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

from captioning.core.checkpoints import Checkpoint, Noun
from captioning.core.events import Progress
from captioning.core.example import Example
from captioning.core.tokens import Vocabulary
from captioning.data.generated import family_named, scene_examples
from captioning.models.backbones.backbone import forget_backbones
from captioning.models.backbones.features import Reduction
from captioning.models.backbones.siglip import SIGLIP_CHANNELS
from captioning.models.backbones.specs import BACKBONES, BackboneSpec, FusedSpec, backbone_spec
from captioning.models.backbones.weights import HubWeights, NoWeights
from captioning.models.wwt.nouns import OpenNouns
from train.mvam.nouns import NOUNS, UNREADABLE
from train.mvam.recipe import MvamRecipe
from train.recipe import Recipe
from train.wwt.first_weights import BACKBONE as FUSED
from train.wwt.grammar import find_patterns
from train.wwt.recipe import WwtRecipe

# ── Backbones ─────────────────────────────────────────────────────────────────────────────────────────────────────────

_RESIDUAL_SCALE = 0.3  # an untrained ResNet doubles its variance in each block, which float16 could not hold
_SEEDED_FUSED = f"seeded-{FUSED}"  # under its own name, a network would start from the text tower, and download that


@dataclass(frozen=True)
class _SeededWeights(NoWeights):
    revision: str = "seeded"
    folder: Path = Path()

    @property
    def checksums(self) -> dict[str, str]:
        return {file.name: "" for file in self.folder.iterdir()}

    def download(self, progress: Progress) -> dict[str, str]:
        return {file.name: str(file) for file in self.folder.iterdir()}


@contextmanager
def seeded_backbones() -> Iterator[Path]:
    """With a cache of their own, which it gives: seeded features must never lie among real ones."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.dict(os.environ, CAPTION_LENS_CACHE=scratch),
        patch.dict(BACKBONES, _seeded_specs(Path(scratch))),
    ):
        forget_backbones()
        try:
            yield Path(scratch)
        finally:
            forget_backbones()


def _seeded_specs(folder: Path) -> dict[str, BackboneSpec | FusedSpec]:
    from torchvision.models import resnet50
    from transformers import Dinov2Config, Dinov2Model, SiglipVisionConfig, SiglipVisionModel

    torch.manual_seed(0)
    resnet = resnet50().state_dict()
    resnet |= {name: _RESIDUAL_SCALE * scale for name, scale in resnet.items() if name.endswith("bn3.weight")}
    dino = Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518))
    siglip = {
        f"vision_model.{name.removeprefix('vision_model.')}": weights
        for name, weights in SiglipVisionModel(SiglipVisionConfig()).state_dict().items()
    }
    by_repository = {
        "timm/resnet50.a1_in1k": _written(folder / "resnet", resnet),
        "facebook/dinov2-small": _written(folder / "dino", dino.state_dict(), dino.config.to_json_string()),
        "google/siglip-base-patch16-224": _written(folder / "siglip", siglip, json.dumps({"vision_config": {}})),
    }
    specs = {_SEEDED_FUSED: BACKBONES[FUSED]}
    for name, spec in BACKBONES.items():
        weights = spec.weights
        if isinstance(spec, BackboneSpec) and isinstance(weights, HubWeights) and weights.repository in by_repository:
            specs[name] = replace(spec, weights=by_repository[weights.repository])
    return specs


def _written(folder: Path, weights: dict[str, Tensor], config: str = "") -> _SeededWeights:
    folder.mkdir()
    save_file(weights, folder / "model.safetensors")
    if config:
        (folder / "config.json").write_text(config, encoding="utf-8")
    return _SeededWeights(folder=folder)


def on_seeded_backbone(recipe: Recipe) -> Recipe:
    backbone = _SEEDED_FUSED if recipe.data.backbone == FUSED else recipe.data.backbone
    return replace(recipe, data=replace(recipe.data, backbone=backbone, min_count=1))


def seeded_reduction(recipe: Recipe) -> Reduction | None:
    if not recipe.data.reduced:
        return None
    reduction = Reduction(recipe.data.backbone, recipe.data.reduced)
    channels = backbone_spec(recipe.data.backbone).channels
    reduction.axes.copy_(_directions(recipe.data.reduced, channels).T)
    return reduction


def _directions(count: int, channels: int = SIGLIP_CHANNELS) -> Tensor:
    """Rounded as a checkpoint stores them."""
    return F.normalize(torch.randn(count, channels, generator=torch.Generator().manual_seed(count))).half()


# ── Data ──────────────────────────────────────────────────────────────────────────────────────────────────────────────

_WORDS = 3000  # about as many as Flickr8k's and COCO's captions use five times
_WORDS_OF_A_CAPTION = (8, 14)


def examples_by_pictures(scenes: int) -> dict[int, list[Example]]:
    """For the recipes that read one picture, and for those that read two."""
    pairs = _pairs_of(scenes)
    return {1: _photos_of(pairs), 2: pairs}


def _pairs_of(scenes: int) -> list[Example]:
    """Training scenes, with the true boxes that the models for photographs read."""
    examples = scene_examples("train", scenes, progress=False)
    changes = (change for n in range(scenes) for *_, change in family_named(f"train-{n}").pairs(every=True))
    return [replace(example, boxes=change.boxes()) for example, change in zip(examples, changes, strict=True)]


def _photos_of(pairs: Sequence[Example]) -> list[Example]:
    """The same pictures, with so many captions of made-up words that the vocabulary has its full size."""
    pictures = list(dict.fromkeys(path for pair in pairs for path in pair.pictures))
    rng = Random(0)
    unused = _made_up_words(_WORDS)
    captions = ["a person and an object"] * len(pictures)
    while unused:
        length = rng.randint(*_WORDS_OF_A_CAPTION)
        captions.append(" ".join(["a", *unused[:length]]))
        del unused[:length]
    return [
        Example(f"photo-{n}", (path,), tuple(captions[n :: len(pictures)]), "train") for n, path in enumerate(pictures)
    ]


def _made_up_words(count: int) -> list[str]:
    syllables = [consonant + vowel for consonant in "bkmptz" for vowel in "aiou"]
    return ["".join(word) for word in islice(product(syllables, repeat=3), count)]


# ── The parts of a checkpoint that come from SigLIP's text tower ──────────────────────────────────────────────────────


def with_seeded_nouns(checkpoint: Checkpoint, recipe: Recipe, examples: Sequence[Example]) -> Checkpoint:
    metadata = checkpoint.metadata
    vocabulary = Vocabulary(metadata.vocabulary)
    if isinstance(recipe, MvamRecipe) and recipe.change.has_names:
        names = {
            "names.words": torch.tensor(vocabulary.encode(NOUNS)),
            "names.vectors": _directions(len(NOUNS)),
            "names.priors": torch.zeros(len(NOUNS)),
            "names.unreadable": _directions(len(UNREADABLE)),
        }
        return replace(checkpoint, tensors=checkpoint.tensors | names)
    if not (isinstance(recipe, WwtRecipe) and recipe.theme.is_open):
        return checkpoint

    nouns = [Noun("object", "objects", "object", ""), Noun("person", "people", "person", "")]
    nouns += [Noun(word, f"{word}s", "object", "object") for word in _made_up_words(recipe.theme.open_nouns)]
    concept_of = {word: number for number, words in enumerate(metadata.themes.values()) for word in words}
    table = OpenNouns(nouns, vocabulary, concept_of)
    table.vectors.copy_(_directions(len(nouns)))
    patterns = find_patterns([caption for example in examples for caption in example.captions], vocabulary, None)
    metadata = replace(metadata, config=asdict(recipe.theme), nouns=nouns, patterns=patterns)
    return replace(checkpoint, metadata=metadata, tensors=checkpoint.tensors | table.state_dict(prefix="nouns."))
