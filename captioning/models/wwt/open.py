"""The architecture "wwt-open", of the checkpoints `wwt` and `wwt-rl`. It is frozen.

Its core is a trained "wwt-grounded", to which it adds a few *slots* after the learned concepts. For each photo, a slot
can hold any noun, which then has a T, a map and two words like every other concept. It has no weights of its own.
`nouns.py` knows the nouns and whose weights they borrow, and `slots.py` decides which of them a photo's slots hold.

The core has only seen photos with much to say about them, and cannot stop early. So for a strange photo, the caption is
made to end where the surely detected things do. `grammar.py` keeps it from going astray before that.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.core.checkpoints import Noun, Patterns
from captioning.core.decoding import Rules, State, Step
from captioning.core.tokens import END
from captioning.models.backbones import CELLS
from captioning.models.wwt import paper
from captioning.models.wwt.grammar import Grammar
from captioning.models.wwt.grounded import (
    CONCEPT_GAIN,
    DOUBTFUL,
    LOGIT_GAIN,
    SUMMARY_SHRINK,
    GroundedNetwork,
    floored_log,
    maps_of_words,
    overlaps_of,
    shared_map,
)
from captioning.models.wwt.network import Memory, PhotoNetwork, Readout, Slots
from captioning.models.wwt.nouns import OpenNouns
from captioning.models.wwt.paper import for_each_word, weighted_sum

SLOTS = 4
SLOT_WORDS = 2 * SLOTS  # each one's singular and plural. They are numbered after the vocabulary's words
ARTICLE_GAIN = 3.5  # on the logits of "a" and "an", where α^t is wholly on a slot
_NEVER = -1e4  # a logit

# The search in a strange photo. Costs are taken from a log probability.
END_GAIN = 20.0  # on the logit of the end, once nothing is left to say; and against it, while nothing is said
DOUBTED_COST = 3.0  # of naming a thing that has too little pull
# After a thing's name, so that a short caption beats a garbled one: in a slightly, and in a wholly strange photo.
HIGHEST_END_COST = (10.0, 4.0)
LEAST_PULL = 0.4  # of a thing that is still worth saying, in a wholly strange photo
BREVITY_COST = 0.7  # see `Rules`
PULL_WITHOUT_A_CONCEPT = 0.1  # a rare noun of the vocabulary has no T to bear it out


class Detection(NamedTuple):
    """Of the learned concepts, and then of the slots."""

    detected: Tensor  # T [photos, concepts]
    cell_scores: Tensor  # the logits of their maps [photos, concepts, cells]


class OpenNetwork(PhotoNetwork):
    concept_words: Tensor  # the numbers of the words that have a concept
    concepts_said: Tensor  # [words, 3]: a word's concept, and for an entry like "tennis racket" those of its two words
    is_a_thing: Tensor  # for each concept
    map_method = GroundedNetwork.map_method

    def __init__(self, core: GroundedNetwork, nouns: Sequence[Noun], patterns: Patterns) -> None:
        super().__init__(core.config, core.vocabulary, core.concepts)
        self.core = core
        self.nouns = OpenNouns(nouns, self.vocabulary, self.concept_of)
        self.grammar = Grammar(patterns, self.vocabulary)
        learned = len(self.concepts)
        self.concept_count = learned + SLOTS

        # The number that stands for no concept moves past the slots.
        of_words = core.concepts_said.masked_fill(core.concepts_said == learned, self.concept_count)
        of_slot_words = torch.arange(learned, self.concept_count).repeat_interleave(2)
        concepts_said = torch.cat([of_words, of_slot_words[:, None].expand(-1, 3)])
        self.word_concepts = concepts_said[:, 0].contiguous()
        concept_words = (self.word_concepts < self.concept_count).nonzero()[:, 0]

        commonest_words = self.vocabulary.encode(words[0] for words in self.concepts.values())
        is_a_thing = F.pad(self.grammar.names_a_thing[commonest_words], (0, SLOTS), value=True)
        is_a_thing[self.nouns.concepts[self.nouns.learned]] = True
        self.register_buffer("concepts_said", concepts_said, persistent=False)
        self.register_buffer("concept_words", concept_words, persistent=False)
        self.register_buffer("is_a_thing", is_a_thing, persistent=False)

    def finish(self) -> None:
        super().finish()
        self.core.finish()

    # ── Once for each photo ───────────────────────────────────────────────────────────────────────────────────────────

    def with_empty_slots(self, features: Tensor) -> tuple[Detection, Slots]:
        cell_scores, presence = self.core.detector(features)
        detected = F.pad(presence.sigmoid(), (0, SLOTS))
        photos, words = len(features), len(self.vocabulary)
        slots = Slots(
            first_pull=detected.clone(),
            concepts=detected.new_zeros(photos, SLOTS, len(self.concepts)),
            words=detected.new_zeros(photos, SLOT_WORDS, words),
            strangeness=detected.new_zeros(photos),
            articles=detected.new_zeros(photos, SLOTS),
            unsayable=(torch.arange(words + SLOT_WORDS, device=detected.device) >= words).repeat(photos, 1),
        )
        return Detection(detected, F.pad(cell_scores, (0, 0, 0, SLOTS))), slots

    def remember(self, features: Tensor, detection: Detection, slots: Slots, hidden_cells: Tensor) -> Memory:
        core = self.core
        values = core.to_values(features)[:, :CELLS]
        concept_maps = detection.cell_scores.masked_fill(hidden_cells[:, None], float("-inf")).softmax(-1)
        summary = features[:, CELLS] / SUMMARY_SHRINK
        context = torch.tanh(core.to_context(torch.cat([_lent(slots.first_pull, slots), summary], -1)))

        # [photos, concept words, cells]: each cell's vote for a word, weighted by the map of that word's concept.
        for_learned_words = core.read_region[core.concept_words] @ values.mT
        for_slot_words = slots.words @ core.read_region @ values.mT
        votes = torch.cat([for_learned_words, for_slot_words], 1)
        votes = votes * concept_maps[:, self.word_concepts[self.concept_words]]
        keys = core.spatial_key(values)
        embeddings = slots.words @ core.embedding.weight
        return Memory(detection.detected, concept_maps, context, values, keys, hidden_cells, votes, slots, embeddings)

    # ── For each word ─────────────────────────────────────────────────────────────────────────────────────────────────

    def forward(self, memory: Memory, previous: Tensor, state: State = ()) -> tuple[Readout, State]:
        """`state` has h and c of four LSTMs, and then how often each concept has been said."""
        core, slots, slot_embeddings = self.core, _slots_of(memory), memory.slot_embeddings
        assert slot_embeddings is not None
        of_sentence, of_concepts, of_cells, of_decoder = state[0:2], state[2:4], state[4:6], state[6:8]
        said = self._times_said(previous, *state[8:])
        pull = self._pull(memory, said)
        log_pull = floored_log(pull) + core.doubt * for_each_word(floored_log(slots.first_pull / DOUBTFUL).clamp(max=0))
        words = self._embedded(previous, slot_embeddings) * self.config.hidden**0.5
        h_s, of_sentence = paper.sentence_state(core.sentence_lstm, words, of_sentence)

        h_t, of_concepts = paper.attention_state(core.concept_lstm, memory.context, h_s, of_concepts)
        layers = (core.concept_key, core.concept_query, lambda z: self._score_concepts(z, slots))
        concept_scores = paper.concept_scores(*layers, _lent(slots.first_pull, slots), h_t) + log_pull
        alpha_t = concept_scores.softmax(-1)  # Eq. 2: α^t, which goes to concepts that were detected and are unsaid
        concept = core.read_concept(CONCEPT_GAIN * _lent(pull * alpha_t, slots))  # replaces Eq. 2's a^t

        h_c, of_cells = paper.attention_state(core.spatial_lstm, memory.context, h_s, of_cells)
        cell_scores = paper.cell_scores(core.spatial_query, core.spatial_score, memory.keys, h_c)
        alpha_c = cell_scores.masked_fill(for_each_word(memory.hidden_cells), float("-inf")).softmax(-1)  # Eq. 4

        inputs = torch.cat([concept, for_each_word(memory.context).expand_as(h_s), h_s], -1)
        h_d, of_decoder = paper.run_lstm(core.decoder_lstm, inputs, of_decoder)
        logits = self._score_words(LOGIT_GAIN * h_d, slot_embeddings, slots)
        logits = self._with_what_and_where(logits, memory, alpha_t, alpha_c, log_pull)
        logits = self._with_articles(logits, alpha_t, slots)
        logits = logits.masked_fill(for_each_word(slots.unsayable), _NEVER)
        state = (*of_sentence, *of_concepts, *of_cells, *of_decoder, said[:, :, -1])
        return Readout(logits.log_softmax(-1), alpha_t, alpha_c), state

    def _embedded(self, previous: Tensor, slot_embeddings: Tensor) -> Tensor:
        among_slot_words = previous - len(self.vocabulary)
        photos = for_each_word(torch.arange(len(previous), device=previous.device))
        of_slots = slot_embeddings[photos, among_slot_words.clamp(min=0)]
        learned = self.core.embedding(previous.clamp(max=len(self.vocabulary) - 1))
        return torch.where(among_slot_words[..., None] < 0, learned, of_slots)

    def _score_concepts(self, z: Tensor, slots: Slots) -> Tensor:
        """Eq. 2's last layer, with a row for each slot."""
        learned = self.core.concept_score(z)
        return torch.cat([learned, weighted_sum(learned, slots.concepts.mT)], -1)

    def _score_words(self, h_d: Tensor, slot_embeddings: Tensor, slots: Slots) -> Tensor:
        core = self.core
        slot_biases = slots.words @ core.word_bias
        of_slot_words = weighted_sum(h_d, slot_embeddings.mT) + for_each_word(slot_biases)
        return torch.cat([F.linear(h_d, core.embedding.weight, core.word_bias), of_slot_words], -1)

    def _with_what_and_where(
        self, logits: Tensor, memory: Memory, alpha_t: Tensor, alpha_c: Tensor, log_pull: Tensor
    ) -> Tensor:
        """As in "wwt-grounded", for the slots' words too."""
        assert memory.votes is not None
        core = self.core
        overlaps = overlaps_of(memory, alpha_c)
        region = weighted_sum(shared_map(memory, alpha_t, alpha_c, overlaps), memory.values)  # Eq. 5
        of_conceptless_words = F.linear(region, core.read_region).index_fill(-1, core.concept_words, 0)
        logits = logits + F.pad(of_conceptless_words, (0, SLOT_WORDS))

        attention = core.tie_strength * floored_log(alpha_t)
        what = attention - attention.amax(-1, keepdim=True) + core.caution * log_pull
        concept_words = self.concept_words.expand(*logits.shape[:-1], -1)
        concepts = self.word_concepts[self.concept_words].expand_as(concept_words)
        where = weighted_sum(alpha_c, memory.votes.mT) / overlaps.gather(-1, concepts)
        return logits.scatter_add_(-1, concept_words, what.gather(-1, concepts) + where)

    def _with_articles(self, logits: Tensor, alpha_t: Tensor, slots: Slots) -> Tensor:
        """A noun's relatives cannot tell whether it takes "a" or "an". α^t is on a noun before its article is said."""
        for_an = ARTICLE_GAIN * weighted_sum(alpha_t[..., -SLOTS:], slots.articles[..., None])[..., 0]
        logits[..., self.grammar.an] += for_an
        logits[..., self.grammar.a] -= for_an
        return logits

    def word_maps(self, memory: Memory, readout: Readout, words: Tensor) -> Tensor:
        return maps_of_words(memory, readout, self.word_concepts[words])

    def pulls(self, memory: Memory, previous: Tensor) -> Tensor:
        return self._pull(memory, self._times_said(previous))

    def _pull(self, memory: Memory, said: Tensor) -> Tensor:
        return for_each_word(_slots_of(memory).first_pull) * self.config.fade**said

    def _times_said(self, previous: Tensor, earlier: Tensor | None = None) -> Tensor:
        """[photos, captions, steps, concepts]. `earlier` is the count before the first of these steps."""
        just_said = torch.zeros(*previous.shape, self.concept_count + 1, device=previous.device)
        just_said.scatter_(-1, self.concepts_said[previous], 1)
        said = just_said[..., :-1].cumsum(2)  # the last place took the words without a concept
        return said if earlier is None else said + earlier[:, :, None]

    # ── The search ────────────────────────────────────────────────────────────────────────────────────────────────────
    # Its costs choose among captions. The probabilities that are shown are those of `forward`.

    def rules_for(self, memory: Memory) -> Rules:
        return replace(self.rules, brevity_costs=BREVITY_COST * (_slots_of(memory).strangeness > 0))

    def stepper(self, memory: Memory) -> Step:
        slots, plain = _slots_of(memory), super().stepper(memory)

        def wary(words: Tensor, state: State) -> tuple[Tensor, State]:
            log_probabilities, state = plain(words, state)
            scores = self._wary_scores(log_probabilities, words, state[-1], slots)
            return torch.where(slots.strangeness[:, None, None] > 0, scores, log_probabilities), state

        if not self.config.tidy:
            return wary
        return self.grammar.enforced(wary, slots.words, slots.articles.repeat_interleave(2, 1))

    def _wary_scores(self, log_probabilities: Tensor, last_words: Tensor, said: Tensor, slots: Slots) -> Tensor:
        """For strange photos: [photos, captions, words]. `said` counts each concept, up to `last_words`."""
        pull = slots.first_pull[:, None] * self.config.fade**said
        strangeness = slots.strangeness[:, None]
        least_pull = LEAST_PULL * strangeness
        has_just_named_a_thing = F.pad(self.is_a_thing, (0, 1))[self.word_concepts[last_words]]
        is_done = has_just_named_a_thing & ((pull * self.is_a_thing).amax(-1) < least_pull)
        has_named_none = ~(said * self.is_a_thing).any(-1)

        logits = log_probabilities.clone()
        logits[..., END] += END_GAIN * (is_done.float() - has_named_none.float())
        scores = logits.log_softmax(-1)
        slightly, wholly = HIGHEST_END_COST
        highest_cost = slightly + (wholly - slightly) * strangeness
        ending = scores[..., END]
        scores[..., END] = torch.where(has_just_named_a_thing, ending.maximum(-highest_cost), ending)

        is_a_name = F.pad(self.grammar.names_a_thing, (0, SLOT_WORDS), value=True)
        pull_of_words = F.pad(pull, (0, 1), value=PULL_WITHOUT_A_CONCEPT)[..., self.word_concepts]
        return scores - DOUBTED_COST * (is_a_name & (pull_of_words < least_pull[..., None]))


def _slots_of(memory: Memory) -> Slots:
    assert memory.slots is not None
    return memory.slots


def _lent(values: Tensor, slots: Slots) -> Tensor:
    """[photos, ..., concepts + slots] → [photos, ..., concepts]. Each slot's value is shared among its relatives."""
    learned, of_slots = values.tensor_split([-SLOTS], dim=-1)
    shared = of_slots.reshape(len(values), -1, SLOTS) @ slots.concepts
    return learned + shared.view_as(learned)
