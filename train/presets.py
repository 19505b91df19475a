"""Named recipes: the shipped checkpoints, the papers' experiments, and tiny ones for tests."""

import difflib
from dataclasses import replace

from captioning.core.checkpoints import Metadata
from captioning.core.errors import InputError
from captioning.models.mvam.network import AS_PRINTED, MvamConfig
from captioning.models.wwt.network import WwtConfig, as_printed
from train.mvam.losses import MvamLoss
from train.mvam.recipe import MvamRecipe
from train.recipe import Recipe
from train.settings import Data, Schedule, with_settings
from train.wwt.losses import WwtLoss
from train.wwt.recipe import WwtRecipe

_MVAM_RELATIONS = MvamRecipe(
    data=Data("scenes", scenes=4000, mixed=True, reduced=384),
    change=MvamConfig(
        "mvam-relations", pooling="relations", refinement=32, width=128, hidden=128, feature_dropout=0.05
    ),
    change_loss=MvamLoss(sparsity=0.1, silence=0.3, presence=1, absence=1, relations=1, distractor_weight=3),
    entropy=Schedule(10, 3e-3, batch=4, of_a_group=9, captions=1, weight_decay=0.05),
    balance=Schedule(0.3, 2e-4, batch=4, of_a_group=9, captions=1, validations=1),
    reinforce=Schedule(0.15, 5e-5, batch=4, of_a_group=9, captions=1, validations=1),
)
_MVAM_SCENES = MvamRecipe(
    data=Data("scenes", reduced=256),
    change=MvamConfig("mvam-scenes"),
    change_loss=MvamLoss(distractor_weight=6),
    entropy=Schedule(6, 2e-3, batch=4, captions=1, weight_decay=0.05),
    balance=Schedule(0.3, 3e-4, batch=4, captions=1, validations=1),
    reinforce=Schedule(0.15, 5e-5, batch=4, captions=1, validations=1),
)
_MVAM_THINGS = MvamRecipe(
    data=Data("photo-pairs", scenes=3200, mixed=True, backbone="dinov2-small-layers", reduced=384),
    change=MvamConfig(
        "mvam-things",
        pooling="things",
        refinement=48,
        width=160,
        drift_down=0,
        drift_right=0,
        hidden=96,
        feature_dropout=0.1,
        max_words=40,
        hedge=0.3,
        names=True,
    ),
    change_loss=MvamLoss(words=0, sparsity=0, silence=0.3, presence=0.5, absence=1, masks=4, sorting=2),
    entropy=Schedule(7, 3e-3, batch=3, of_a_group=10, captions=1, weight_decay=0.1, validations=2),
    reinforce=Schedule(0.15, 5e-5, batch=3, of_a_group=10, captions=1, validations=1),
)
_MVAM_EDITS = replace(
    _MVAM_THINGS,
    data=replace(_MVAM_THINGS.data, scenes=1000, redrawn=1200),
    change=replace(_MVAM_THINGS.change, architecture="mvam-edits", pooling="edits", caution=0.9, hedge=0.2),
    entropy=replace(_MVAM_THINGS.entropy, epochs=3, learning_rate=1.5e-3, validations=1),
)
_MVAM_PHOTOS = MvamRecipe(
    data=Data("photo-pairs", scenes=2600, backbone="dinov2-small-layers", reduced=384),
    change=MvamConfig(
        "mvam-photos",
        pooling="sorting",
        refinement=32,
        width=192,
        drift_down=0,
        drift_right=0,
        feature_dropout=0.1,
        max_words=28,
        hedge=0.4,
    ),
    change_loss=MvamLoss(words=1, sparsity=0, silence=0.5, presence=0, masks=4, sorting=4),
    entropy=Schedule(6, 3e-3, batch=4, of_a_group=6, captions=1, weight_decay=0.1, validations=3),
    reinforce=Schedule(0.15, 5e-5, batch=4, of_a_group=6, captions=1, validations=1),
)
_WWT_GROUNDED = WwtRecipe(
    data=Data("more-photos", backbone="siglip-dinov2", min_count=5),
    theme=WwtConfig("wwt-grounded", themes=704, grounded=True, final_tie_strength=4.0, doubt=1.5),
    detector=Schedule(3, 1e-3, batch=32, weight_decay=0.05, validations=2),
    entropy=Schedule(6, 2e-3, batch=24, weight_decay=0.1, validations=1),
    reinforce=Schedule(2.5, 2e-4, batch=24, captions=1, validations=2),
)
_WWT_OPEN = replace(
    _WWT_GROUNDED, theme=replace(_WWT_GROUNDED.theme, architecture="wwt-open", open_nouns=6200, wariness=1.5)
)
_WWT_TIED = WwtRecipe(
    data=Data("photos", backbone="dinov2-base", min_count=5),
    theme=WwtConfig("wwt-tied"),
    detector=Schedule(3, 2e-3, batch=32, weight_decay=0.05, validations=2),
    entropy=Schedule(5, 2e-3, batch=24, weight_decay=0.1, validations=2),
    reinforce=Schedule(1.5, 2e-4, batch=24, captions=1, validations=3),
)

# The paper's settings, on the backbone's features as they come. It learns little.
_MVAM_UNSCALED = MvamRecipe(
    data=Data(backbone="resnet101"),
    change=AS_PRINTED,
    change_loss=MvamLoss(words=0, sparsity=0, silence=0, presence=0),
    entropy=Schedule(40, 2e-4, batch=64, captions=1, cosine=False, validations=40),
    reinforce=Schedule(10, 2e-5, batch=64, captions=1, cosine=False, validations=10),
)
_PAPER_MVAM = replace(_MVAM_UNSCALED, change=replace(AS_PRINTED, architecture="mvam-printed"))
_PAPER_WWT = WwtRecipe(
    data=Data(backbone="resnet152", min_count=5),
    theme=as_printed(themes=1000),
    theme_loss=WwtLoss(
        concept=0, region=0, distinctive=1, smoothing=0, samples=1, temperature=1, baseline="greedy", anchor=0
    ),
    detector=Schedule(5, 1e-3, batch=64, validations=5),
    entropy=Schedule(30, 5e-4, batch=32, validations=30),
    reinforce=Schedule(20, 5e-5, batch=32, captions=1, cosine=False, validations=20),
)

_MVAM_PRINTED = replace(
    _PAPER_MVAM,
    data=Data("scenes", scenes=3000, backbone="resnet50"),
    change=replace(_PAPER_MVAM.change, hidden=192, dropout=0.2),
    change_loss=replace(_PAPER_MVAM.change_loss, distractor_weight=3),
    entropy=Schedule(12, 4e-3, batch=4, captions=1, weight_decay=0.05, validations=12),
    balance=Schedule(0.5, 5e-4, batch=4, captions=1, validations=1),
    # A tenth of the paper's steps at ten times its rate, so that a and b can move as far as they could there.
    reinforce=Schedule(1, 2e-4, batch=4, captions=1, cosine=False, validations=1),
)
_WWT_PRINTED = replace(
    _PAPER_WWT,
    data=Data("flickr8k", backbone="resnet50-last-stage", min_count=5),
    theme=replace(as_printed(themes=200), attention=32, dropout=0.3),
    detector=Schedule(3, 2e-3, batch=32, validations=3),
    entropy=Schedule(12, 3e-3, batch=32, weight_decay=0.1, validations=12),
    reinforce=Schedule(5, 5e-5, batch=32, captions=1, cosine=False, validations=5),
)

_TINY_MVAM = MvamRecipe(
    data=Data("scenes", scenes=24, held_out=4, backbone="random"),
    change=MvamConfig("mvam-scenes", width=32, drift_down=0, drift_right=0, hidden=96, dropout=0),
    change_loss=MvamLoss(words=2, gamma=0.2, c=0.3, raf=1),
    entropy=Schedule(14, 4e-3, batch=1, captions=1, validations=2),
    balance=Schedule(0.25, 2e-4, batch=1, captions=1, validations=1),
    reinforce=Schedule(0.25, 2e-4, batch=1, captions=1, validations=1),
)
_TINY_WWT = WwtRecipe(
    data=Data("scenes", scenes=24, held_out=4, backbone="random"),
    theme=WwtConfig("wwt-tied", themes=16, hidden=32, attention=8, dropout=0, max_words=10),
    detector=Schedule(8, 5e-2, batch=16, validations=4),
    entropy=Schedule(6, 1e-2, batch=16, captions=2, validations=2),
    reinforce=Schedule(1, 1e-3, batch=16, captions=1, validations=1),
)

PRESETS: dict[str, Recipe] = {
    "mvam": replace(_MVAM_RELATIONS, reinforce=Schedule()),
    "mvam-raf": _MVAM_RELATIONS,
    "mvam-photo": _MVAM_EDITS,
    "wwt": replace(_WWT_OPEN, reinforce=Schedule()),
    "wwt-rl": _WWT_OPEN,
    "mvam-printed": _MVAM_PRINTED,
    "wwt-printed": _WWT_PRINTED,
    # One for each architecture, with its reinforcement stage.
    "mvam-scenes": _MVAM_SCENES,
    "mvam-relations": _MVAM_RELATIONS,
    "mvam-photos": _MVAM_PHOTOS,
    "mvam-things": _MVAM_THINGS,
    "mvam-edits": _MVAM_EDITS,
    "mvam-paper": _MVAM_UNSCALED,
    "wwt-tied": _WWT_TIED,
    "wwt-grounded": _WWT_GROUNDED,
    "wwt-open": _WWT_OPEN,
    "paper-clevr-change": _PAPER_MVAM,
    "paper-clevr-change-no-distractors": with_settings(_PAPER_MVAM, ["data.distractors=false"]),
    "paper-spot-the-diff": with_settings(_PAPER_MVAM, ["data.min_count=2"]),
    "paper-flickr30k": replace(_PAPER_WWT, theme=as_printed(themes=200)),
    "paper-coco": _PAPER_WWT,
    "tiny-mvam": _TINY_MVAM,
    "tiny-wwt": _TINY_WWT,
}
RECIPES: dict[str, Recipe] = {"mvam": MvamRecipe(), "wwt": WwtRecipe()}  # by model, with its defaults
# These do not start from scratch, but from the checkpoint of another preset, which is trained first.
GROWN_FROM = {"mvam-photo": "mvam-things", "mvam-edits": "mvam-things"}
SHIPPED = ("mvam", "mvam-raf", "wwt", "wwt-rl", "mvam-photo", "mvam-printed", "wwt-printed")


def preset(name: str) -> Recipe:
    if name not in PRESETS:
        close = difflib.get_close_matches(name, PRESETS)
        raise InputError(
            f"Unknown preset {name!r}. {'Did you mean' if close else 'Choose from'}: {', '.join(close or PRESETS)}"
        )
    return PRESETS[name]


def recipe_of(metadata: Metadata, *sections: str) -> Recipe:
    """Of a checkpoint's model, with the recorded settings of the sections whose names end so."""
    if metadata.model not in RECIPES:
        raise InputError(f"This Caption Lens cannot train a model of the kind {metadata.model!r}. Upgrade it.")
    recipe = RECIPES[metadata.model]
    recorded = metadata.training.get("settings", {})
    names = [name for name in recipe.settings() if name in recorded and name.partition(".")[0].endswith(sections)]
    return with_settings(recipe, [f"{name}={recorded[name]}" for name in names])
