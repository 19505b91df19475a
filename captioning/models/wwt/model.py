"""A WWT checkpoint behind the protocol."""

import difflib
from collections.abc import Callable, Sequence

import torch
from pydantic import TypeAdapter
from torch import Tensor

from captioning.core.checkpoints import Checkpoint
from captioning.core.decoding import padded
from captioning.core.devices import turn_on
from captioning.core.errors import InputError
from captioning.core.explanation import ThemeExplanation
from captioning.core.pictures import Picture
from captioning.core.protocol import ModelInfo, Query
from captioning.core.tokens import Vocabulary
from captioning.models.backbones import CELLS, GRID
from captioning.models.backbones.features import Encode
from captioning.models.neural import Departures, NeuralModel, PhotoSteps, architecture_named, by_cell
from captioning.models.wwt.ablations import (
    build_ablation,
)
from captioning.models.wwt.grounded import GroundedNetwork
from captioning.models.wwt.network import Concepts, Edits, Memory, PhotoNetwork, WwtConfig
from captioning.models.wwt.printed import PrintedNetwork
from captioning.models.wwt.retired.tied import TiedNetwork

DEFAULT_BEAM = 3


ARCHITECTURES: dict[str, Callable[[WwtConfig, int, Vocabulary, Concepts], PhotoNetwork]] = {
    "wwt-paper": PrintedNetwork,
    "wwt-grounded": GroundedNetwork,
    "wwt-tied": TiedNetwork,
    "wwt-ablation": build_ablation,
}


def build_network(config: WwtConfig, channels: int, vocabulary: Vocabulary, concepts: Concepts) -> PhotoNetwork:
    return architecture_named(config.architecture, ARCHITECTURES)(config, channels, vocabulary, concepts)


class WwtModel(NeuralModel):
    def __init__(self, checkpoint: Checkpoint, device: torch.device, encode: Encode | None = None) -> None:
        super().__init__(checkpoint, device, encode)
        metadata = checkpoint.metadata
        concepts = {name: tuple(words) for name, words in metadata.themes.items()}
        config = TypeAdapter(WwtConfig).validate_python(metadata.config)
        self.network = build_network(config, self.channels, self.vocabulary, concepts)
        self.network.load_state_dict(checkpoint.part("network"))
        with turn_on(device):
            self.network.to(device).finish()
        self.info = ModelInfo(
            checkpoint.name,
            pictures=1,
            fingerprint=checkpoint.fingerprint(config),
            weights_checksum=checkpoint.weights_checksum,
            trained_on=checkpoint.metadata.trained_on,
            accepts=("beam", "caption", "prefix", "concepts", "hidden"),
            beam=DEFAULT_BEAM,
            concepts=concepts,
        )

    def memory_of(self, queries: Sequence[Query]) -> tuple[Memory, list[list[str]]]:
        """What the network holds of each query's photo under its edits, and the notices about that photo."""
        hidden_cells = torch.stack([_hidden_cells(query) for query in queries]).to(self.device)
        detected = torch.stack([self._overwritten_concepts(query) for query in queries]).to(self.device)
        photos, places = self._encode_distinct(queries)
        features = torch.stack([photo.features for photo in photos])
        memory = self.network.encode(features, Edits(places[:, 0], hidden_cells, detected))
        notices = [self._unfamiliarity_notices(photo) for photo in photos]
        return memory, [notices[place] for place in places[:, 0].tolist()]

    def _explain(self, queries: Sequence[Query]) -> list[ThemeExplanation]:
        network = self.network
        memory, notices = self.memory_of(queries)
        captions, previous = self._decode(network.stepper(memory), queries, network.rules)
        # Retracing the caption makes its maps exactly those of that caption forced.
        readout, _ = network(memory, previous)
        maps = network.word_maps(memory, readout, padded([c.words for c in captions], self.device)[:, None])
        pulls = network.pulls(memory, previous)

        answers = []
        for n, (query, caption) in enumerate(zip(queries, captions, strict=True)):
            steps = self._step_of_each_word(caption)
            answers.append(
                ThemeExplanation(
                    **self._word_fields(caption, query, readout.log_probabilities[n, 0], notices[n]),
                    spatial=maps[n, 0, steps].reshape(-1, GRID, GRID).cpu().numpy(),
                    concepts=readout.concepts[n, 0, steps].cpu().numpy(),
                    detected=memory.detected[n].cpu().numpy(),
                    concept_names=tuple(network.concepts),
                    pull=None if pulls is None else pulls[n, 0, steps].cpu().numpy(),
                    map_method=network.map_method,
                )
            )
        return answers

    def _overwritten_concepts(self, query: Query) -> Tensor:
        """[concepts], and NaN where the detector's value stands."""
        concepts, concept_of = self.network.concepts, self.network.concept_of
        values = torch.full((len(concepts),), float("nan"))
        for word, value in query.concepts.items():
            if word not in concept_of:
                close = difflib.get_close_matches(word[:40], concepts)
                hint = f" Did you mean: {', '.join(close)}?" if close else ""
                raise InputError(f"{word[:40]!r} is not one of this model's concepts.{hint}")
            values[concept_of[word]] = value
        return values


def _hidden_cells(query: Query) -> Tensor:
    if query.hidden is None:
        return torch.zeros(CELLS, dtype=torch.bool)
    hidden = by_cell(query.hidden, (GRID, GRID), "hidden")
    if hidden.all():
        raise InputError("Every cell is hidden. Leave the model at least one to look at.")
    return hidden


# ── Intermediate values ───────────────────────────────────────────────────────────────────────────────────────────────
# What the network holds of a photo before it writes a word.


@torch.no_grad()
def photo_steps(model: WwtModel, photo: Picture) -> PhotoSteps:
    memory, _ = model.memory_of([Query((photo,))])
    concept_maps = memory.concept_maps[0].float().cpu().numpy()
    return PhotoSteps((GRID, GRID), concept_maps, _departures(model.network.config))


def _departures(config: WwtConfig) -> Departures:
    if not config.concept_attention:
        return {"what": "This variant has no concept attention: every concept gets an even share."}
    if config.tied:
        fading = " One that has been said loses its pull, so that the caption moves on." if config.is_grounded else ""
        return {
            "what": f"Attention goes only to concepts that were detected.{fading}",
            "words": "A concept's words are as likely as that concept is attended to, so what is shown decides them.",
        }
    return {}
