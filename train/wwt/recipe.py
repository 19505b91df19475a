"""WWT's recipe: the concept detector, cross-entropy, then self-critical training."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from typing_extensions import Self

from captioning.core.checkpoints import Checkpoint
from captioning.core.errors import InputError
from captioning.core.events import notify
from captioning.core.example import Example
from captioning.core.tokens import Vocabulary, tokenize
from captioning.models.backbones.features import Reduction
from captioning.models.wwt.grounded import GroundedNetwork
from captioning.models.wwt.model import build_network
from captioning.models.wwt.network import PhotoNetwork, WwtConfig
from train.recipe import CAPTIONS_ONLY, Finishing, Recipe, Stage, load_into_corners, schedule_of, without
from train.settings import Schedule
from train.wwt.concepts import Photos, choose_concepts, concepts_with_classes, with_class_names, with_new_concepts
from train.wwt.detection import Detection, GroundedDetection
from train.wwt.first_weights import BACKBONE, point_at_phrases, start_from_siglip, with_room_for_new_concepts
from train.wwt.losses import SelfCritical, WwtCrossEntropy, WwtLoss
from train.wwt.opening import opened

# For the new concepts of a model that is adapted.
_DETECTOR_STEPS = 60
_DETECTOR_RATE = 1e-2


@dataclass(frozen=True, kw_only=True)
class WwtRecipe(Recipe):
    model = "wwt"
    pictures = 1
    to_adapt = "wwt-rl"
    adapting_rate = 3e-4  # at 1e-3 it learns the captions by heart, and loses its grammar

    detector: Schedule = field(default_factory=Schedule)
    theme: WwtConfig = field(default_factory=WwtConfig)
    theme_loss: WwtLoss = field(default_factory=WwtLoss)

    @property
    def is_as_printed(self) -> bool:
        return self.theme.architecture == "wwt-paper"

    @property
    def trained_part(self) -> WwtConfig:
        """Of "wwt-open", only the core is trained and validated."""
        if not self.theme.is_open:
            return self.theme
        return replace(self.theme, architecture="wwt-grounded", open_nouns=0, wariness=0.0)

    def stages(self) -> list[Stage]:
        weights = self.theme_loss
        # A stage is not trained again for a setting that only a later one reads.
        of_self_critical = without(asdict(self.theme), "architecture", "open_nouns", "wariness") | asdict(weights)
        of_cross_entropy = without(of_self_critical, "reinforce", "samples", "temperature", "baseline", "anchor")
        self_critical = partial(SelfCritical, weights=weights)
        return [
            self._detector_stage(),
            Stage("entropy", self.entropy, partial(WwtCrossEntropy, weights=weights), of_cross_entropy),
            Stage("self-critical", self.reinforce, self_critical, of_self_critical, seed_offset=self.reinforce_seed),
        ]

    def _detector_stage(self) -> Stage:
        config, weights = self.theme, self.theme_loss
        if not config.is_grounded:
            return Stage("detector", self.detector, Detection, {"themes": config.themes}, is_validated=False)
        settings = {"themes": config.themes, "hidden": config.hidden}
        settings |= {name: getattr(weights, name) for name in ("cells", "boxes", "fixed_concepts")}
        detection = partial(GroundedDetection, weights=weights)
        return Stage("detector", self.detector, detection, settings, is_validated=False)

    def supervision(self, train: Sequence[Example]) -> str:
        reads_boxes = self.theme.is_grounded and self.theme_loss.boxes and self.detector.epochs
        has_boxes = reads_boxes and any(example.instances for example in train)
        return "captions, and boxes for the detector where the data has any" if has_boxes else CAPTIONS_ONLY

    def _new_network(
        self, train: Sequence[Example], vocabulary: Vocabulary, channels: int, start: Checkpoint | None
    ) -> PhotoNetwork:
        photos = [[tokenize(caption) for caption in example.captions] for example in train]
        if start:
            return self._grown_from(start, photos, vocabulary, channels)

        if self.theme.grounded:  # its ablations too, so that the rows of a table share their concepts
            vocabulary = with_class_names(vocabulary, photos)
            concepts = concepts_with_classes(photos, vocabulary, self.theme.themes)
        else:
            concepts = choose_concepts(photos, vocabulary.words, self.theme.themes)
        if not concepts:
            raise InputError("The captions hold no content words to make concepts of.")
        network = build_network(self.trained_part, channels, vocabulary, concepts)
        if isinstance(network, GroundedNetwork) and self.data.backbone == BACKBONE and not self.data.reduced:
            start_from_siglip(network)
        return network

    def _grown_from(self, start: Checkpoint, photos: Photos, vocabulary: Vocabulary, channels: int) -> PhotoNetwork:
        """Only a grounded network can gain concepts. In the others, they are the features' channels."""
        concepts = {name: tuple(words) for name, words in start.metadata.themes.items()}
        old = len(concepts)
        if self.theme.is_grounded and self.detector.epochs:
            concepts = with_new_concepts(concepts, photos, vocabulary)
        new = len(concepts) - old

        network = build_network(self.trained_part, channels, vocabulary, concepts)
        weights = start.part("network")
        load_into_corners(network, with_room_for_new_concepts(weights, old, new) if new else weights)
        has_phrases = start.metadata.backbone == BACKBONE and not start.part("reduction")
        if new and has_phrases and isinstance(network, GroundedNetwork):
            point_at_phrases(network, old)
        return network

    def packed(self, name: str, network: PhotoNetwork, reduction: Reduction | None) -> Checkpoint:
        checkpoint = super().packed(name, network, reduction)
        concepts = {concept: list(words) for concept, words in network.concepts.items()}
        return replace(checkpoint, metadata=replace(checkpoint.metadata, themes=concepts))

    def with_untrained_parts(self, checkpoint: Checkpoint, finishing: Finishing) -> Checkpoint:
        if not self.theme.is_open:
            return checkpoint
        if self.data.backbone != BACKBONE or checkpoint.part("reduction"):
            notify(f'Open nouns need the whole features of {BACKBONE}, so this model is a "wwt-grounded" without them.')
            return checkpoint
        return opened(checkpoint, self.theme, finishing.train, finishing.val, finishing.start, finishing.features)

    def _with_config(self, config: dict[str, Any]) -> Self:
        """The detector is not disturbed."""
        return replace(self, theme=WwtConfig(**config), detector=replace(self.detector, epochs=0))

    def shape(self) -> dict[str, Any]:
        return {
            "data.backbone": self.data.backbone,
            "theme.hidden": self.theme.hidden,
            "theme.attention": self.theme.attention,
            "theme.grounded": self.theme.is_grounded,
        }

    def fitted_to(self, train: Sequence[Example], start: Checkpoint) -> Self:
        """The known concepts' detectors stay as they are: a few captions could only spoil them."""
        return replace(
            super().fitted_to(train, start),
            detector=schedule_of(_DETECTOR_STEPS, _DETECTOR_RATE, train) if self.theme.is_grounded else Schedule(),
            theme_loss=replace(self.theme_loss, fixed_concepts=len(start.metadata.themes), boxes=0),
        )
