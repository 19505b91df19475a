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
from captioning.models.neural import Departures, NeuralModel, PhotoSteps, architecture_named, by_cell, step_of_each_word
from captioning.models.wwt.ablations import build_ablation
from captioning.models.wwt.grounded import GroundedNetwork
from captioning.models.wwt.network import Concepts, Edits, Memory, PhotoNetwork, WwtConfig
from captioning.models.wwt.open import OpenNetwork
from captioning.models.wwt.printed import PrintedNetwork
from captioning.models.wwt.retired.tied import TiedNetwork
from captioning.models.wwt.slots import Filled, Wishes, fill_slots

DEFAULT_BEAM = 3
_OPEN_DETECTION = (
    "SigLIP also compares the photo with the names of some thousands of other things. The one that fits best joins the "
    "concepts, and takes the pull of whatever the detector mistook it for."
)
_OFF_BUT_ATTENDED = (
    "This model can still attend to a concept that is switched off, but reads nothing from it (Eq. 2). "
    "It can also still say the word, since it sees the photo itself too."
)


ARCHITECTURES: dict[str, Callable[[WwtConfig, int, Vocabulary, Concepts], PhotoNetwork]] = {
    "wwt-paper": PrintedNetwork,
    "wwt-open": GroundedNetwork,  # its core, which is all that is trained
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
        if config.is_open:
            assert isinstance(self.network, GroundedNetwork) and metadata.patterns
            self.network = OpenNetwork(self.network, metadata.nouns, metadata.patterns)
            self.network.nouns.load_state_dict(checkpoint.part("nouns"))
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

    def memory_of(self, queries: Sequence[Query]) -> tuple[Memory, list[Filled]]:
        """What the network holds of each query's photo under its edits; and its open nouns and its notices."""
        hidden_cells = torch.stack([_hidden_cells(query) for query in queries]).to(self.device)
        photos, places = self._encode_distinct(queries)
        features = torch.stack([photo.features for photo in photos])
        of_queries = places[:, 0].tolist()
        if isinstance(self.network, OpenNetwork):
            unfamiliarities = [self.out_of_distribution.unfamiliarity([photo.features]) for photo in photos]
            wishes = [
                Wishes(query.concepts, query.forced, unfamiliarities[place])
                for query, place in zip(queries, of_queries, strict=True)
            ]
            memory, filled = fill_slots(self.network, features[places[:, 0]], hidden_cells, wishes)
        else:
            detected = torch.stack([self._overwritten_concepts(query) for query in queries]).to(self.device)
            memory = self.network.encode(features, Edits(places[:, 0], hidden_cells, detected))
            filled = [Filled(notices=self._switching_notices(query)) for query in queries]
        notices = [self._unfamiliarity_notices(photo) for photo in photos]
        for own, place in zip(filled, of_queries, strict=True):
            own.notices[:0] = notices[place]
        return memory, filled

    def _explain(self, queries: Sequence[Query]) -> list[ThemeExplanation]:
        network = self.network
        memory, filled = self.memory_of(queries)
        vocabularies = [own.vocabulary(self.vocabulary) for own in filled]
        captions, previous = self._decode(network.stepper(memory), queries, vocabularies, network.rules_for(memory))
        # Retracing the caption makes its maps exactly those of that caption forced.
        readout, _ = network(memory, previous)
        maps = network.word_maps(memory, readout, padded([c.words for c in captions], self.device)[:, None])
        pulls = network.pulls(memory, previous)

        answers = []
        for n, (query, caption, vocabulary) in enumerate(zip(queries, captions, vocabularies, strict=True)):
            steps = step_of_each_word(caption, vocabulary)
            names = (*network.concepts, *(noun.name for noun in filled[n].nouns))
            in_use = slice(len(names))  # empty slots come last
            log_probabilities = readout.log_probabilities[n, 0, :, : len(vocabulary)]
            open_words = tuple(at for at, step in enumerate(steps) if caption.words[step] >= len(self.vocabulary))
            of_words = self._word_fields(caption, query, vocabulary, log_probabilities, filled[n].notices)
            answers.append(
                ThemeExplanation(
                    **of_words,
                    back_offs=filled[n].back_offs(of_words["words"], len(query.forced)),
                    spatial=maps[n, 0, steps].reshape(-1, GRID, GRID).cpu().numpy(),
                    concepts=readout.concepts[n, 0, steps, in_use].cpu().numpy(),
                    detected=memory.detected[n, in_use].cpu().numpy(),
                    concept_names=names,
                    open_words=open_words or None,
                    pull=None if pulls is None else pulls[n, 0, steps, in_use].cpu().numpy(),
                    map_method=network.map_method,
                )
            )
        return answers

    def _switching_notices(self, query: Query) -> list[str]:
        config = self.network.config
        is_untied = not (config.tied or config.is_grounded)
        return [_OFF_BUT_ATTENDED] if is_untied and 0 in query.concepts.values() else []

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
    memory, (filled,) = model.memory_of([Query((photo,))])
    concept_maps = memory.concept_maps[0, : len(model.network.concepts) + len(filled.nouns)].float().cpu().numpy()
    return PhotoSteps((GRID, GRID), concept_maps, _departures(model.network.config))


def _departures(config: WwtConfig) -> Departures:
    if not config.concept_attention:
        return {"what": "This variant has no concept attention: every concept gets an even share."}
    if config.tied:
        fading = " One that has been said loses its pull, so that the caption moves on." if config.is_grounded else ""
        return {
            **({"detection": _OPEN_DETECTION} if config.is_open else {}),
            "what": f"Attention goes only to concepts that were detected.{fading}",
            "words": "A concept's words are as likely as that concept is attended to, so what is shown decides them.",
        }
    return {}
