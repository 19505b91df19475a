"""What every WWT architecture takes and gives, so that one model class and one set of objectives serve them all."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from captioning.core.decoding import Rules, State, Step
from captioning.core.vocabulary import DANGLING, Vocabulary
from captioning.models.wwt.config import ThemeConfig
from captioning.models.wwt.themes import Themes


class Edits(NamedTuple):
    """A row for each query; several may be about one photo."""

    photos: Tensor  # [queries], into the features
    hidden_cells: Tensor  # [queries, cells]
    detected: Tensor  # [queries, themes]: replaces T wherever it is not NaN


class Memory(NamedTuple):
    """What is computed once for a photo."""

    detected: Tensor  # T [photos, themes]
    theme_maps: Tensor  # where the detector saw each theme [photos, themes, cells]; each sums to 1
    context: Tensor  # T and v_f together [photos, hidden]
    values: Tensor  # V_c [photos, cells, channels]
    keys: Tensor  # W^c V_c + b^c [photos, cells, attention]
    hidden_cells: Tensor  # those that attention must keep off [photos, cells]
    votes: Tensor | None = None  # where each word has a map of its own; see grounded.py


class Readout(NamedTuple):
    log_probabilities: Tensor  # [photos, captions, steps, words]
    concepts: Tensor  # α^t [photos, captions, steps, themes]
    spatial: Tensor  # α^c [photos, captions, steps, cells]


class PhotoNetwork(nn.Module):
    detector: nn.Module  # trained first, and then left alone
    word_themes: Tensor  # each word's theme; a word without one gets the number after the last theme's
    map_method = "The model's own attention over the cells (Eq. 4). The word was read through this map."

    def __init__(self, config: ThemeConfig, vocabulary: Vocabulary, themes: Themes) -> None:
        super().__init__()
        self.config = config
        self.vocabulary = vocabulary
        self.themes = themes
        never_last = tuple(vocabulary.encode(sorted(DANGLING))) if config.tidy else ()
        self.rules = Rules(config.max_words, never_last, no_repeats=config.tidy)
        self.dropout = nn.Dropout(config.dropout)

        self.theme_of = {word: number for number, words in enumerate(themes.values()) for word in words}
        word_themes = [self.theme_of.get(word, len(themes)) for word in vocabulary.words]
        self.register_buffer("word_themes", torch.tensor(word_themes), persistent=False)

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
        """What is left of T at each step, [photos, captions, steps, themes]. None where T never changes."""
        return None

    def stepper(self, memory: Memory) -> Step:
        def step(words: Tensor, state: State) -> tuple[Tensor, State]:
            readout, state = self(memory, words[..., None], state)
            return readout.log_probabilities[:, :, 0], state

        return step
