"""What every WWT architecture has: its config, and what its network takes and gives."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from pydantic import ConfigDict, with_config
from torch import Tensor, nn

from captioning.core.checkpoints import Amount, Count, Share, Whole
from captioning.core.decoding import Rules, State, Step
from captioning.core.tokens import DANGLING, Vocabulary

Concepts = dict[str, tuple[str, ...]]  # name → its words, the commonest first


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class WwtConfig:
    """Checkpoints store these fields, and `--set theme.NAME` sets them. A default never changes.

    "Theme" is the paper's word for a concept. It stays in the names of settings and in stored files.
    """

    architecture: str = "wwt-tied"  # a key of ARCHITECTURES in model.py
    themes: Count = 512  # how many concepts; also the channels of V_c, which the gate after Eq. 5 multiplies by T
    hidden: Count = 256  # the size of the LSTMs' states
    attention: Count = 32  # l in Eq. 4
    # The next three, and `grounded`, describe the architecture. Only "wwt-ablation" is built from them.
    concept_attention: bool = True
    spatial_attention: bool = True
    tied: bool = True  # α^t follows T, and decides the words
    tie_strength: Amount = 1.5  # the power of α in a concept word's probability
    dropout: Share = 0.3
    max_words: Count = 20
    tidy: bool = True  # no caption ends on "a" or "with", or repeats three words in a row; see also grammar.py
    # The next two apply only to a finished model.
    final_tie_strength: Amount = 3.0
    caution: Amount = 1.0  # the power of T in a concept word's probability, against naming what was hardly detected
    grounded: bool = False
    # The next two apply only to "wwt-grounded" and "wwt-open".
    fade: Amount = 0.02  # the share of its pull that a concept keeps each time that it is said
    doubt: Amount = 0.0  # in a finished model, the power of 2T that further weakens the pull of a concept under ½
    # With open nouns it is "wwt-open", to which alone the rest apply.
    open_nouns: Whole = 0  # so many of the commonest names of things are candidates
    wariness: Amount = 0.0  # added to the power of T in a learned thing's pull, for a photo unlike the training photos

    @property
    def is_grounded(self) -> bool:
        return self.architecture in ("wwt-grounded", "wwt-open")

    @property
    def is_open(self) -> bool:
        return self.architecture == "wwt-open"


def as_printed(themes: int) -> WwtConfig:
    return WwtConfig("wwt-paper", themes, hidden=themes, attention=512, tied=False, dropout=0.5, tidy=False)


class Edits(NamedTuple):
    """A row for each query; several may be about one photo."""

    photos: Tensor  # [queries], into the features
    hidden_cells: Tensor  # [queries, cells]
    detected: Tensor  # [queries, concepts]: replaces T wherever it is not NaN


class Slots(NamedTuple):
    """The nouns in the slots of "wwt-open", and what they borrow. An empty slot borrows nothing."""

    first_pull: Tensor  # of the learned concepts and then the slots, before any word is said [photos, concepts + slots]
    strangeness: Tensor  # from 0, for a photo like the training photos, to 1 [photos]
    concepts: Tensor  # each learned concept's share in a slot's weights [photos, slots, concepts]
    words: Tensor  # each word's share in those of a slot's singular, and of its plural [photos, 2 × slots, words]
    articles: Tensor  # 1 for a noun that takes "an", −1 for one that takes "a" [photos, slots]
    unsayable: Tensor  # the words of empty slots, and a word that a slot has too [photos, words + 2 × slots]


class Memory(NamedTuple):
    """What is computed once for a photo."""

    detected: Tensor  # T [photos, concepts]
    concept_maps: Tensor  # where the detector saw each concept [photos, concepts, cells]; each sums to 1
    context: Tensor  # T and v_f together [photos, hidden]
    values: Tensor  # V_c [photos, cells, channels]
    keys: Tensor  # W^c V_c + b^c [photos, cells, attention]
    hidden_cells: Tensor  # those that attention must keep off [photos, cells]
    votes: Tensor | None = None  # where each word has a map of its own; see grounded.py
    slots: Slots | None = None  # see open.py
    slot_embeddings: Tensor | None = None  # of the slots' words [photos, 2 × slots, hidden]


class Readout(NamedTuple):
    log_probabilities: Tensor  # [photos, captions, steps, words]
    concepts: Tensor  # α^t [photos, captions, steps, concepts]
    spatial: Tensor  # α^c [photos, captions, steps, cells]


class PhotoNetwork(nn.Module):
    detector: nn.Module  # trained first, and then left alone
    word_concepts: Tensor  # each word's concept; a word without one gets the number after the last concept's
    map_method = "The model's own attention over the cells (Eq. 4). The word was read through this map."

    def __init__(self, config: WwtConfig, vocabulary: Vocabulary, concepts: Concepts) -> None:
        super().__init__()
        self.config = config
        self.vocabulary = vocabulary
        self.concepts = concepts
        never_last = tuple(vocabulary.encode(sorted(DANGLING))) if config.tidy else ()
        self.rules = Rules(config.max_words, never_last, no_repeats=config.tidy)
        self.dropout = nn.Dropout(config.dropout)

        self.concept_of = {word: number for number, words in enumerate(concepts.values()) for word in words}
        word_concepts = [self.concept_of.get(word, len(concepts)) for word in vocabulary.words]
        self.register_buffer("word_concepts", torch.tensor(word_concepts), persistent=False)

    def finish(self) -> None:
        """Called once the network is trained, before it captions for a user."""
        self.eval()

    def encode(self, features: Tensor, edits: Edits | None = None) -> Memory:
        """`features` is [photos, 197, channels]. With `edits`, the memory has a row for each of theirs."""
        raise NotImplementedError

    def forward(self, memory: Memory, previous: Tensor, state: State = ()) -> tuple[Readout, State]:
        """`previous` [photos, captions, steps] holds the word before each step."""
        raise NotImplementedError

    def word_maps(self, memory: Memory, readout: Readout, words: Tensor) -> Tensor:
        """The map through which each of `words` [photos, captions, steps] was read: [..., cells]."""
        return readout.spatial

    def pulls(self, memory: Memory, previous: Tensor) -> Tensor | None:
        """What is left of T at each step, [photos, captions, steps, concepts]. None where T never changes."""
        return None

    def rules_for(self, memory: Memory) -> Rules:
        return self.rules

    def stepper(self, memory: Memory) -> Step:
        def step(words: Tensor, state: State) -> tuple[Tensor, State]:
            readout, state = self(memory, words[..., None], state)
            return readout.log_probabilities[:, :, 0], state

        return step
