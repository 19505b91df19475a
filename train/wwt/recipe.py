"""WWT: the concept detector, cross-entropy, then self-critical training."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

from captioning.core.checkpoints import Checkpoint, Metadata
from captioning.core.errors import InputError
from captioning.core.tokens import tokenize
from captioning.core.vocabulary import Vocabulary
from captioning.datasets.example import Example
from captioning.models.wwt.grounded import GroundedNetwork
from captioning.models.wwt.model import build_network
from captioning.models.wwt.network import PhotoNetwork, WwtConfig
from train.recipe import Architecture, Stage, load_into_corners, without
from train.settings import Recipe
from train.wwt.concepts import choose_concepts, concepts_with_classes, with_class_names, with_new_concepts
from train.wwt.detection import Detection, GroundedDetection
from train.wwt.first_weights import BACKBONE, point_at_phrases, start_from_siglip, with_room_for_new_concepts
from train.wwt.losses import SelfCritical, WwtCrossEntropy


class Wwt(Architecture):
    pictures = 1

    def stages(self, recipe: Recipe) -> list[Stage]:
        weights = recipe.theme_loss
        # A stage is not trained again for a setting that only a later one reads.
        of_self_critical = without(asdict(recipe.theme), "architecture") | asdict(weights)
        of_cross_entropy = without(of_self_critical, "reinforce", "samples", "temperature", "baseline", "anchor")
        return [
            _detector_stage(recipe),
            Stage("entropy", recipe.entropy, partial(WwtCrossEntropy, weights=weights), of_cross_entropy),
            Stage(
                "self-critical",
                recipe.reinforce,
                partial(SelfCritical, weights=weights),
                of_self_critical,
                seed_offset=recipe.reinforce_seed,
            ),
        ]

    def supervision(self, recipe: Recipe) -> str:
        has_boxes = recipe.theme.is_grounded and recipe.theme_loss.boxes
        return "captions, and boxes for the detector where the data has any" if has_boxes else "captions only"

    def concepts_of(self, network: PhotoNetwork) -> dict[str, list[str]]:
        return {concept: list(words) for concept, words in network.concepts.items()}

    def _with_config_of(self, recipe: Recipe, start: Metadata) -> Recipe:
        """The detector is not disturbed."""
        return replace(recipe, theme=WwtConfig(**start.config), detector=replace(recipe.detector, epochs=0))

    def _new_network(
        self, recipe: Recipe, examples: Sequence[Example], vocabulary: Vocabulary, channels: int, start: Metadata | None
    ) -> PhotoNetwork:
        photos = [[tokenize(caption) for caption in example.captions] for example in examples]
        if start:
            concepts = {name: tuple(words) for name, words in start.themes.items()}
            if (
                recipe.theme.is_grounded and recipe.detector.epochs
            ):  # in the others, concepts are the features' channels
                concepts = with_new_concepts(concepts, photos, vocabulary)
            return build_network(recipe.theme, channels, vocabulary, concepts)

        if recipe.theme.grounded:
            vocabulary = with_class_names(vocabulary, photos)
            concepts = concepts_with_classes(photos, vocabulary, recipe.theme.themes)
        else:
            concepts = choose_concepts(photos, vocabulary.words, recipe.theme.themes)
        if not concepts:
            raise InputError("The captions hold no content words to make concepts of.")
        network = build_network(recipe.theme, channels, vocabulary, concepts)
        if isinstance(network, GroundedNetwork) and recipe.data.backbone == BACKBONE and not recipe.data.reduced:
            start_from_siglip(network)
        return network

    def _carry_over(self, network: PhotoNetwork, start: Checkpoint) -> None:
        weights, old = start.part("network"), len(start.metadata.themes)
        new = len(network.concepts) - old
        load_into_corners(network, with_room_for_new_concepts(weights, old, new) if new else weights)
        has_phrases = start.metadata.backbone == BACKBONE and not start.part("reduction")
        if new and has_phrases and isinstance(network, GroundedNetwork):
            point_at_phrases(network, old)


def _detector_stage(recipe: Recipe) -> Stage:
    config, weights = recipe.theme, recipe.theme_loss
    if not config.is_grounded:
        return Stage("detector", recipe.detector, Detection, {"themes": config.themes}, is_validated=False)
    settings = {"themes": config.themes, "hidden": config.hidden}
    settings |= {name: getattr(weights, name) for name in ("cells", "boxes", "fixed_concepts")}
    return Stage("detector", recipe.detector, partial(GroundedDetection, weights=weights), settings, is_validated=False)
