"""The architecture "wwt-grounded", which is also the core of "wwt-open". It is frozen.

It keeps the paper's four LSTMs and two attentions, and adds three things:
- Ties. α^t goes only to concepts that were detected, and a concept's words are as likely as it is attended to.
- A concept that has been said loses its pull, so that a caption moves on to what it has not yet named.
- Each word is read through a map of its own: α^c, narrowed to where the detector saw that word's concept.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.decoding import State
from captioning.core.tokens import Vocabulary
from captioning.models.backbones import CELLS
from captioning.models.wwt import paper
from captioning.models.wwt.network import Concepts, Edits, Memory, PhotoNetwork, Readout, WwtConfig
from captioning.models.wwt.paper import for_each_word, weighted_sum

# ── The concept detector ──────────────────────────────────────────────────────────────────────────────────────────────
# Cells and concepts meet in one narrow space, so that what is learned of where one concept lies helps all the others.

FIRST_BIAS = -4.0  # a photo has about one concept in fifty
FIRST_WEIGHT_OF_CELLS = 0.3


class EmbeddingDetector(nn.Module):
    def __init__(self, channels: int, concepts: int, size: int) -> None:
        super().__init__()
        self.of_cells = nn.Linear(channels, size, bias=False)
        self.where = nn.Linear(size, concepts, bias=False)
        self.of_summary = nn.Linear(channels, size, bias=False)
        self.what = nn.Linear(size, concepts, bias=False)
        self.weight_of_cells = nn.Parameter(torch.tensor(FIRST_WEIGHT_OF_CELLS))
        self.bias = nn.Parameter(torch.full((concepts,), FIRST_BIAS))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each concept's map, [photos, concepts, cells], and of T, [photos, concepts]."""
        cell_scores = (self.where.weight @ self.of_cells(features)[:, :CELLS].mT).float()
        by_summary = self.what(self.of_summary(features[:, CELLS])).float()
        # No gradient: the cells answer to a loss of their own, or the summary would relieve them of finding anything.
        by_cells = self.weight_of_cells * pooled(cell_scores.detach())
        return cell_scores, by_summary + by_cells + self.bias


def pooled(cell_scores: Tensor) -> Tensor:
    """A smooth maximum over the cells: a photo has a concept if any of them does."""
    return cell_scores.logsumexp(-1) - math.log(CELLS)


# ── The network ───────────────────────────────────────────────────────────────────────────────────────────────────────

LOG_FLOOR = 1e-6  # keeps a logarithm finite
SUMMARY_SHRINK = 2  # v_f is larger than T, and would saturate the tanh that joins them
CONCEPT_GAIN = 100  # T ⊙ α is tiny, so it is normalised for the decoder. This lifts it clear of the norm's epsilon
LOGIT_GAIN = 2  # an LSTM's output lies within ±1, too little for a sure word
DOUBTFUL = 0.5  # a concept detected less surely than this is likelier absent than not
_TINY = 1e-30  # under a division by a sum that is positive but may have been rounded to 0


def floored_log(shares: Tensor) -> Tensor:
    return (shares + LOG_FLOOR).log()


class GroundedNetwork(PhotoNetwork):
    detector: EmbeddingDetector
    concept_words: Tensor  # the numbers of the words that have a concept
    concepts_said: Tensor  # [words, 3]: a word's concept, and for an entry like "tennis racket" those of its two words
    map_method = (
        "The model's own attention over the cells (Eq. 4), narrowed to where it detected the word's concept. "
        "The word was read through this map."
    )

    def __init__(self, config: WwtConfig, channels: int, vocabulary: Vocabulary, concepts: Concepts) -> None:
        super().__init__(config, vocabulary, concepts)
        self.tie_strength = config.tie_strength
        self.caution = self.doubt = 0.0
        count, hidden = len(concepts), config.hidden
        narrow = 2 * config.attention  # the size of all that only steers or reads a map
        self.register_buffer("concept_words", (self.word_concepts < count).nonzero()[:, 0], persistent=False)
        concepts_said = [[self.concept_of.get(part, count) for part in _with_parts(word)] for word in vocabulary.words]
        self.register_buffer("concepts_said", torch.tensor(concepts_said), persistent=False)

        self.detector = EmbeddingDetector(channels, count, hidden)
        self.to_context = nn.Linear(count + channels, hidden)
        self.embedding = nn.Embedding(len(vocabulary), hidden)  # W_e; it also scores the next word
        nn.init.normal_(self.embedding.weight, std=hidden**-0.5)
        self.sentence_lstm = nn.LSTM(hidden, hidden, batch_first=True)

        self.concept_lstm = nn.LSTM(2 * hidden, hidden, batch_first=True)
        self.concept_key = nn.Linear(count, hidden)  # W^t, b^t
        self.concept_query = nn.Linear(hidden, hidden, bias=False)  # W^ht
        self.concept_score = nn.Linear(hidden, count)  # W^αt, b^αt

        self.to_values = nn.Linear(channels, narrow)
        self.spatial_lstm = nn.LSTM(2 * hidden, narrow, batch_first=True)
        self.spatial_key = nn.Linear(narrow, config.attention)  # W^c, b^c
        self.spatial_query = nn.Linear(narrow, config.attention, bias=False)  # W^hc
        self.spatial_score = nn.Linear(config.attention, 1, bias=False)  # W^αc; a softmax ignores b^αc

        self.read_concept = nn.Sequential(nn.Linear(count, hidden, bias=False), nn.LayerNorm(hidden))
        self.decoder_lstm = nn.LSTM(3 * hidden, hidden, batch_first=True)
        self.read_region = nn.Parameter(torch.zeros(len(vocabulary), narrow))  # what each word looks for in its region
        self.word_bias = nn.Parameter(torch.zeros(len(vocabulary)))

    def finish(self) -> None:
        """The ties are tightened only now: in training the decoder would learn to undo that."""
        super().finish()
        self.tie_strength = self.config.final_tie_strength
        self.caution = self.config.caution
        self.doubt = self.config.doubt

    def encode(self, features: Tensor, edits: Edits | None = None) -> Memory:
        with torch.no_grad():
            cell_scores, presence = self.detector(features)
        summary = features[:, CELLS]
        values = self.to_values(features)[:, :CELLS]
        detected = presence.sigmoid()
        concept_maps = cell_scores.softmax(-1)
        hidden_cells = torch.zeros(values.shape[:2], dtype=torch.bool, device=values.device)
        if edits:
            summary, values = summary[edits.photos], values[edits.photos]
            hidden_cells = edits.hidden_cells
            # A concept is detected only as far as its map can be seen.
            hidden_share = (concept_maps[edits.photos] * hidden_cells[:, None]).sum(-1).clamp(max=1)
            detected = torch.where(edits.detected.isnan(), detected[edits.photos] * (1 - hidden_share), edits.detected)
            concept_maps = cell_scores[edits.photos].masked_fill_(hidden_cells[:, None], float("-inf")).softmax(-1)

        concept_maps = concept_maps.to(values.dtype)  # or mixed precision would cast them anew at every step
        whole_photo = torch.cat([detected, self.dropout(summary) / SUMMARY_SHRINK], -1)
        context = torch.tanh(self.to_context(whole_photo))
        values = self.dropout(values)
        # [photos, concept words, cells]: each cell's vote for a word, weighted by the map of that word's concept.
        votes = self.read_region[self.concept_words] @ values.mT
        votes = votes * concept_maps[:, self.word_concepts[self.concept_words]]
        return Memory(detected, concept_maps, context, values, self.spatial_key(values), hidden_cells, votes)

    def forward(self, memory: Memory, previous: Tensor, state: State = ()) -> tuple[Readout, State]:
        """`state` has h and c of four LSTMs, and then how often each concept has been said."""
        of_sentence, of_concepts, of_cells, of_decoder = state[0:2], state[2:4], state[4:6], state[6:8]
        said = self._times_said(previous, *state[8:])
        pull = self._pull(memory, said)
        # Without doubt, a caption with room for one more thing fills it with the best of those that are not there.
        log_pull = floored_log(pull) + self.doubt * for_each_word(floored_log(memory.detected / DOUBTFUL).clamp(max=0))
        words = self.dropout(self.embedding(previous) * self.config.hidden**0.5)
        h_s, of_sentence = paper.sentence_state(self.sentence_lstm, words, of_sentence)

        h_t, of_concepts = paper.attention_state(self.concept_lstm, memory.context, h_s, of_concepts)
        layers = (self.concept_key, self.concept_query, self.concept_score)
        concept_scores = paper.concept_scores(*layers, memory.detected, self.dropout(h_t)) + log_pull
        alpha_t = concept_scores.softmax(-1)  # Eq. 2: α^t, which goes to concepts that were detected and are unsaid
        concept = self.read_concept(CONCEPT_GAIN * pull * alpha_t)  # replaces Eq. 2's a^t

        h_c, of_cells = paper.attention_state(self.spatial_lstm, memory.context, h_s, of_cells)
        cell_scores = paper.cell_scores(self.spatial_query, self.spatial_score, memory.keys, h_c)
        alpha_c = cell_scores.masked_fill(for_each_word(memory.hidden_cells), float("-inf")).softmax(-1)  # Eq. 4

        inputs = torch.cat([self.dropout(concept), for_each_word(memory.context).expand_as(h_s), h_s], -1)
        h_d, of_decoder = paper.run_lstm(self.decoder_lstm, inputs, of_decoder)
        logits = F.linear(LOGIT_GAIN * self.dropout(h_d), self.embedding.weight, self.word_bias)
        logits = self._with_what_and_where(logits, memory, alpha_t, alpha_c, log_pull)
        state = (*of_sentence, *of_concepts, *of_cells, *of_decoder, said[:, :, -1])
        return Readout(logits.log_softmax(-1), alpha_t, alpha_c), state

    def _with_what_and_where(
        self, logits: Tensor, memory: Memory, alpha_t: Tensor, alpha_c: Tensor, log_pull: Tensor
    ) -> Tensor:
        """Adds to each word's logit what it finds in its own region, and how its concept is doing if it has one."""
        assert memory.votes is not None
        overlaps = overlaps_of(memory, alpha_c)
        region = weighted_sum(shared_map(memory, alpha_t, alpha_c, overlaps), memory.values)  # Eq. 5
        logits = (logits + F.linear(region, self._read_by_conceptless_words())).float()

        # A concept's words are as likely as it is attended to, and as it still has pull. Attention is measured from the
        # strongest concept, so that α^t picks among concepts and the decoder says when one is due.
        attention = self.tie_strength * floored_log(alpha_t)
        what = attention - attention.amax(-1, keepdim=True) + self.caution * log_pull
        # Eq. 5 with each concept word's own map. The votes spare us a region for every concept at every step.
        concept_words = self.concept_words.expand(*logits.shape[:-1], -1)
        concepts = self.word_concepts[self.concept_words].expand_as(
            concept_words
        )  # index_select is slow on a last axis
        where = weighted_sum(alpha_c, memory.votes.mT).float() / overlaps.gather(-1, concepts)
        return logits.scatter_add_(-1, concept_words, what.gather(-1, concepts) + where)

    def _read_by_conceptless_words(self) -> Tensor:
        return self.read_region.index_fill(0, self.concept_words, 0)

    def word_maps(self, memory: Memory, readout: Readout, words: Tensor) -> Tensor:
        return maps_of_words(memory, readout, self.word_concepts[words])

    def pulls(self, memory: Memory, previous: Tensor) -> Tensor:
        return self._pull(memory, self._times_said(previous))

    def _pull(self, memory: Memory, said: Tensor) -> Tensor:
        return for_each_word(memory.detected) * self.config.fade**said

    def _times_said(self, previous: Tensor, earlier: Tensor | None = None) -> Tensor:
        """[photos, captions, steps, concepts]. `earlier` is the count before the first of these steps."""
        just_said = torch.zeros(*previous.shape, len(self.concepts) + 1, device=previous.device)
        just_said.scatter_(-1, self.concepts_said[previous], 1)
        said = just_said[..., :-1].cumsum(2)  # the last place took the words without a concept
        return said if earlier is None else said + earlier[:, :, None]


def _with_parts(entry: str) -> tuple[str, str, str]:
    return entry, entry.split()[0], entry.split()[-1]


def maps_of_words(memory: Memory, readout: Readout, concepts: Tensor) -> Tensor:
    """`concepts` holds each word's, and the number after the last concept's for a word without one."""
    alpha_t, alpha_c = readout.concepts, readout.spatial
    has_concept = concepts < alpha_t.shape[-1]
    photos = for_each_word(torch.arange(len(concepts), device=concepts.device))
    own = alpha_c * memory.concept_maps[photos, concepts * has_concept]
    shared = shared_map(memory, alpha_t, alpha_c, overlaps_of(memory, alpha_c))
    return torch.where(has_concept[..., None], own / (own.sum(-1, keepdim=True) + _TINY), shared)


def overlaps_of(memory: Memory, alpha_c: Tensor) -> Tensor:
    """For each concept, the sum of α^c ⊙ its detector map. That product over this sum is the concept's own map."""
    return weighted_sum(alpha_c, memory.concept_maps.mT).float() + _TINY


def shared_map(memory: Memory, alpha_t: Tensor, alpha_c: Tensor, overlaps: Tensor) -> Tensor:
    """The map of the words without a concept: the mean of the concepts' own maps, weighted by α^t."""
    return alpha_c * weighted_sum(alpha_t / overlaps, memory.concept_maps)
