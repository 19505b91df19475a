"""WWT (Xiao et al., AAAI 2019): for each word, attend to a concept (what) and to a region (where). Eq. 1–5."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.decoding import Rules, State, Step
from captioning.core.grid import CELLS
from captioning.core.vocabulary import DANGLING, Vocabulary
from captioning.models.wwt.config import ThemeConfig
from captioning.models.wwt.detector import ConceptDetector, noisy_or
from captioning.models.wwt.themes import Themes

_FLOOR = 1e-6  # inside logarithms


class WhatIf(NamedTuple):
    """A row for each question; several may be about one photo."""

    photos: Tensor  # [questions], into the features
    hidden: Tensor  # [questions, cells]
    detected: Tensor  # [questions, themes]: replaces T wherever it is not NaN


class Memory(NamedTuple):
    """What is computed once for a photo."""

    detected: Tensor  # T [photos, themes]
    theme_maps: Tensor  # where the detector saw each theme [photos, themes, cells]; each sums to 1
    context: Tensor  # T and v_f together [photos, hidden]
    values: Tensor  # V_c [photos, cells, themes]
    keys: Tensor  # W^c V_c + b^c [photos, cells, attention]
    hidden: Tensor  # cells that attention must keep off [photos, cells]


class Readout(NamedTuple):
    log_probabilities: Tensor  # [photos, captions, steps, words]
    concepts: Tensor  # α^t [photos, captions, steps, themes]
    spatial: Tensor  # α^c [photos, captions, steps, cells]


class ThemeNetwork(nn.Module):
    word_themes: Tensor

    def __init__(
        self, config: ThemeConfig, channels: int, vocabulary: Vocabulary, themes: Themes, *, final: bool = False
    ) -> None:
        super().__init__()
        self.config, self.vocabulary, self.themes = config, vocabulary, themes
        self.tie_strength, self.caution = (
            (config.final_tie_strength, config.caution) if final else (config.tie_strength, 0.0)
        )
        never_last = tuple(vocabulary.encode(sorted(DANGLING))) if config.tidy else ()
        self.rules = Rules(config.max_words, never_last, config.tidy)
        count, hidden = len(themes), config.hidden
        theme_of = {word: number for number, words in enumerate(themes.values()) for word in words}
        # A word without a theme gets the number after the last theme's.
        word_themes = torch.tensor([theme_of.get(word, count) for word in vocabulary.words])
        self.register_buffer("word_themes", word_themes, persistent=False)

        self.detector = ConceptDetector(channels, count)
        self.dropout = nn.Dropout(config.dropout)
        self.to_values = nn.Linear(channels, count)
        self.to_context = nn.Linear(count + channels, hidden)
        self.embedding = nn.Embedding(len(vocabulary), hidden)  # W_e; it also scores the next word
        nn.init.normal_(self.embedding.weight, std=hidden**-0.5)
        self.sentence_lstm = nn.LSTM(hidden, hidden, batch_first=True)

        self.concept_lstm = nn.LSTM(2 * hidden, hidden, batch_first=True)
        self.concept_key = nn.Linear(count, count)  # W^t, b^t
        self.concept_query = nn.Linear(hidden, count, bias=False)  # W^ht
        self.concept_score = nn.Linear(count, count)  # W^αt, b^αt

        self.spatial_lstm = nn.LSTM(2 * hidden, hidden, batch_first=True)
        self.spatial_key = nn.Linear(count, config.attention)  # W^c, b^c
        self.spatial_query = nn.Linear(hidden, config.attention, bias=False)  # W^hc
        self.spatial_score = nn.Linear(config.attention, 1, bias=False)  # W^αc; a softmax ignores b^αc

        # T ⊙ α and T ⊙ a^c are tiny beside a hidden state, so they are normalised on their way to the decoder.
        self.read_concept = nn.Sequential(nn.Linear(count, hidden, bias=False), nn.LayerNorm(hidden))
        self.read_region = nn.Sequential(nn.Linear(count, hidden, bias=False), nn.LayerNorm(hidden))
        self.decoder_lstm = nn.LSTM(3 * hidden, hidden, batch_first=True)
        self.word_bias = nn.Parameter(torch.zeros(len(vocabulary)))

    def encode(self, features: Tensor, what_if: WhatIf | None = None) -> Memory:
        """`features` is [photos, 197, channels]."""
        cells, summary = features[:, :CELLS].contiguous(), features[:, CELLS]
        values = self.to_values(cells).relu()
        keys = self.spatial_key(values)
        with torch.no_grad():  # the detector is trained first, and then left alone
            evidence = self.detector(cells)
        hidden = torch.zeros(cells.shape[:2], dtype=torch.bool, device=cells.device)
        if what_if:
            evidence, values, keys, summary = (part[what_if.photos] for part in (evidence, values, keys, summary))
            hidden = what_if.hidden
            evidence.masked_fill_(hidden[..., None], 0)
        total = evidence.sum(1)
        detected = noisy_or(total)
        if what_if:
            detected = torch.where(what_if.detected.isnan(), detected, what_if.detected)
        theme_maps = evidence.div_(total[:, None] + 1e-20).transpose(1, 2)
        context = torch.tanh(self.to_context(torch.cat([detected, self.dropout(summary) / 4], -1)))
        return Memory(detected, theme_maps, context, values, keys, hidden)

    def forward(self, memory: Memory, previous: Tensor, state: State = ()) -> tuple[Readout, State]:
        """`previous` [photos, captions, steps] holds the word before each step."""
        sentence_state, concept_state, spatial_state, decoder_state = (state[n : n + 2] for n in (0, 2, 4, 6))
        words = self.dropout(self.embedding(previous) * self.config.hidden**0.5)
        sentence, sentence_state = _run(self.sentence_lstm, words, sentence_state)  # Eq. 1
        guide = torch.cat([memory.context[:, None, None].expand_as(sentence), sentence], -1)
        detected = memory.detected[:, None, None]

        concepts = torch.full_like(detected, 1 / detected.shape[-1]).expand(*previous.shape, -1)
        if self.config.concept_attention:
            h_t, concept_state = _run(self.concept_lstm, guide, concept_state)  # Eq. 1
            concepts = self._attend_to_concepts(memory, h_t)
        spatial = (~memory.hidden / (~memory.hidden).sum(1, keepdim=True))[:, None, None].expand(*previous.shape, -1)
        if self.config.spatial_attention:
            h_c, spatial_state = _run(self.spatial_lstm, guide, spatial_state)  # Eq. 3
            spatial = self._attend_to_cells(memory, h_c, concepts)

        concept = detected * concepts  # Eq. 2: a_t
        region = detected * _weighted(spatial, memory.values)  # Eq. 5, and the gate c_t after it
        # The factor lifts T ⊙ α clear of the norm's epsilon.
        seen = torch.cat([self.read_concept(100 * concept), self.read_region(10 * region)], -1)
        decoded, decoder_state = _run(self.decoder_lstm, torch.cat([self.dropout(seen), sentence], -1), decoder_state)
        logits = F.linear(2 * self.dropout(decoded), self.embedding.weight, self.word_bias).float()
        if self.config.tied and self.config.concept_attention:
            # Measured from the strongest theme, so that α picks among themes and the decoder says when one is due.
            preference = self.tie_strength * (concepts + _FLOOR).log()
            preference = preference - preference.amax(-1, keepdim=True) + self.caution * (detected + _FLOOR).log()
            preference = F.pad(preference, (0, 1))
            logits = logits + preference.gather(-1, self.word_themes.expand_as(logits))
        unused = sentence_state  # stands in for the state of an LSTM that a variant leaves out
        state = (*sentence_state, *(concept_state or unused), *(spatial_state or unused), *decoder_state)
        return Readout(logits.log_softmax(-1), concepts, spatial), state

    def _attend_to_concepts(self, memory: Memory, h_t: Tensor) -> Tensor:
        z = torch.tanh(self.concept_key(memory.detected)[:, None, None] + self.concept_query(self.dropout(h_t)))
        scores = self.concept_score(z).float()  # Eq. 2
        if self.config.tied:
            scores = scores + (memory.detected + _FLOOR).log()[:, None, None]
        return scores.softmax(-1)

    def _attend_to_cells(self, memory: Memory, h_c: Tensor, concepts: Tensor) -> Tensor:
        z = (memory.keys[:, None, None] + self.spatial_query(h_c)[..., None, :]).tanh_()
        scores = self.spatial_score(z)[..., 0].float()  # Eq. 4
        if self.config.tied and self.config.concept_attention:
            scores = scores + (_weighted(concepts, memory.theme_maps).float() + _FLOOR).log()
        return scores.masked_fill(memory.hidden[:, None, None], float("-inf")).softmax(-1)

    def stepper(self, memory: Memory) -> Step:
        def step(words: Tensor, state: State) -> tuple[Tensor, State]:
            readout, state = self(memory, words[..., None], state)
            return readout.log_probabilities[:, :, 0], state

        return step


def _weighted(weights: Tensor, rows: Tensor) -> Tensor:
    """[photos, captions, steps, n] × [photos, n, m], without a copy of `rows` for each caption."""
    return (weights.flatten(1, 2) @ rows).unflatten(1, weights.shape[1:3])


def _run(lstm: nn.LSTM, inputs: Tensor, state: State) -> tuple[Tensor, State]:
    shape = inputs.shape[:2]
    start = tuple(part.flatten(0, 1)[None].contiguous() for part in state) or None
    outputs, end = lstm(inputs.flatten(0, 1), start)
    return outputs.unflatten(0, shape), tuple(part[0].unflatten(0, shape) for part in end)
