"""The architecture "wwt-paper": the printed equations, with our guesses wherever the paper is silent."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.decoding import State
from captioning.core.tokens import Vocabulary
from captioning.models.backbones import CELLS
from captioning.models.wwt import paper
from captioning.models.wwt.network import Concepts, Edits, Memory, PhotoNetwork, Readout, WwtConfig

SUMMARY_SHRINK = 4  # v_f is far larger than T, and would saturate the tanh that joins them
# T ⊙ α and T ⊙ a^c are tiny, so they are normalised for the decoder. These lift them clear of the norm's epsilon.
CONCEPT_GAIN = 100
REGION_GAIN = 10
LOGIT_GAIN = 2  # an LSTM's output lies within ±1, too little for a sure word


FIRST_BIAS = -9.0  # so that 196 cells together start at T ≈ 0.02


class ConceptDetector(nn.Module):
    """Multiple-instance learning (Fang et al., 2015): a photo has a concept if any of its cells does."""

    def __init__(self, channels: int, concepts: int) -> None:
        super().__init__()
        self.score = nn.Linear(channels, concepts)
        nn.init.zeros_(self.score.weight)
        nn.init.constant_(self.score.bias, FIRST_BIAS)

    def forward(self, cells: Tensor) -> Tensor:
        """Each cell's evidence, −log(1 − p): [photos, cells, concepts]. In this form a noisy-OR is a sum."""
        # The bias is added in full precision: bfloat16 steps by 0.06 near −9.
        logits = F.linear(cells, self.score.weight).float() + self.score.bias
        return F.softplus(logits)


def noisy_or(total_evidence: Tensor) -> Tensor:
    """T = 1 − Π(1 − p)."""
    return -torch.expm1(-total_evidence)


class PrintedNetwork(PhotoNetwork):
    def __init__(self, config: WwtConfig, channels: int, vocabulary: Vocabulary, concepts: Concepts) -> None:
        super().__init__(config, vocabulary, concepts)
        count, hidden = len(concepts), config.hidden
        self.detector = ConceptDetector(channels, count)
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

        self.read_concept = nn.Sequential(nn.Linear(count, hidden, bias=False), nn.LayerNorm(hidden))
        self.read_region = nn.Sequential(nn.Linear(count, hidden, bias=False), nn.LayerNorm(hidden))
        self.decoder_lstm = nn.LSTM(3 * hidden, hidden, batch_first=True)
        self.word_bias = nn.Parameter(torch.zeros(len(vocabulary)))

    def encode(self, features: Tensor, edits: Edits | None = None) -> Memory:
        cells = features[:, :CELLS].contiguous()
        summary = features[:, CELLS]
        values = self.to_values(cells).relu()
        keys = self.spatial_key(values)
        with torch.no_grad():  # the detector is trained first, and then left alone
            evidence = self.detector(cells)

        hidden_cells = torch.zeros(cells.shape[:2], dtype=torch.bool, device=cells.device)
        if edits:
            evidence, values, keys, summary = (part[edits.photos] for part in (evidence, values, keys, summary))
            hidden_cells = edits.hidden_cells
            evidence.masked_fill_(hidden_cells[..., None], 0)

        total_evidence = evidence.sum(1)
        detected = noisy_or(total_evidence)
        if edits:
            detected = torch.where(edits.detected.isnan(), detected, edits.detected)
        concept_maps = evidence.div_(total_evidence[:, None] + 1e-20).transpose(1, 2)
        whole_photo = torch.cat([detected, self.dropout(summary) / SUMMARY_SHRINK], -1)
        context = torch.tanh(self.to_context(whole_photo))
        return Memory(detected, concept_maps, context, values, keys, hidden_cells)

    def forward(self, memory: Memory, previous: Tensor, state: State = ()) -> tuple[Readout, State]:
        """`state` has h and c of four LSTMs."""
        of_sentence, of_concepts, of_cells, of_decoder = state[0:2], state[2:4], state[4:6], state[6:8]
        words = self.dropout(self.embedding(previous) * self.config.hidden**0.5)
        h_s, of_sentence = paper.sentence_state(self.sentence_lstm, words, of_sentence)

        alpha_t, of_concepts = self.attend_to_concepts(memory, h_s, of_concepts)
        alpha_c, of_cells = self.attend_to_cells(memory, h_s, alpha_t, of_cells)
        concept = paper.attended_concept(memory.detected, alpha_t)
        region = paper.attended_region(memory.detected, alpha_c, memory.values)

        attended = torch.cat([self.read_concept(CONCEPT_GAIN * concept), self.read_region(REGION_GAIN * region)], -1)
        h_d, of_decoder = paper.run_lstm(self.decoder_lstm, torch.cat([self.dropout(attended), h_s], -1), of_decoder)
        log_probabilities = self.word_logits(memory, h_d, alpha_t).log_softmax(-1)
        return Readout(log_probabilities, alpha_t, alpha_c), (*of_sentence, *of_concepts, *of_cells, *of_decoder)

    def attend_to_concepts(self, memory: Memory, h_s: Tensor, state: State) -> tuple[Tensor, State]:
        h_t, state = paper.attention_state(self.concept_lstm, memory.context, h_s, state)
        return self.concept_scores(memory, self.dropout(h_t)).softmax(-1), state  # Eq. 2: α^t

    def attend_to_cells(self, memory: Memory, h_s: Tensor, alpha_t: Tensor, state: State) -> tuple[Tensor, State]:
        h_c, state = paper.attention_state(self.spatial_lstm, memory.context, h_s, state)
        scores = self.cell_scores(memory, h_c, alpha_t)
        scores = scores.masked_fill(paper.for_each_word(memory.hidden_cells), float("-inf"))
        return scores.softmax(-1), state  # Eq. 4: α^c

    def concept_scores(self, memory: Memory, h_t: Tensor) -> Tensor:
        return paper.concept_scores(self.concept_key, self.concept_query, self.concept_score, memory.detected, h_t)

    def cell_scores(self, memory: Memory, h_c: Tensor, alpha_t: Tensor) -> Tensor:
        return paper.cell_scores(self.spatial_query, self.spatial_score, memory.keys, h_c)

    def word_logits(self, memory: Memory, h_d: Tensor, alpha_t: Tensor) -> Tensor:
        return F.linear(LOGIT_GAIN * self.dropout(h_d), self.embedding.weight, self.word_bias).float()
