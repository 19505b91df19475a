"""The top-down sentence decoder (Eq. 12–15)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from captioning.core.decoding import State


class Readout(NamedTuple):
    log_probabilities: Tensor  # [pairs, captions, steps, words]
    attention: Tensor  # [pairs, captions, steps, 3]: on h_d, h_bb, h_ba


class TopDownDecoder(nn.Module):
    def __init__(self, words: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, hidden)
        self.overview = nn.Linear(3 * hidden, hidden)  # W2
        self.attention_lstm = nn.LSTMCell(2 * hidden, hidden)
        self.attend = nn.Linear(hidden, 1)  # W3
        self.language_lstm = nn.LSTMCell(2 * hidden, hidden)
        self.dropout = nn.Dropout(dropout)
        self.predict = nn.Linear(hidden, words)  # W4

    def forward(self, memory: Tensor, previous: Tensor, state: State = ()) -> tuple[Readout, State]:
        """`memory` is [pairs, 3, hidden]; `previous` [pairs, captions, steps] holds the word before each step."""
        shape = previous.shape[:2]
        overview = self.overview(memory.flatten(1)).repeat_interleave(shape[1], 0)
        memory = memory.repeat_interleave(shape[1], 0)
        h1, c1, h2, c2 = [part.flatten(0, 1) for part in state] or [torch.zeros_like(overview)] * 4
        outputs, weights = [], []
        for word in self.embedding(previous.flatten(0, 1)).to(overview.dtype).unbind(1):
            h1, c1 = self.attention_lstm(torch.cat([overview, h2], -1), (h1, c1))  # Eq. 12
            attention = self.attend(torch.tanh(memory + h1[:, None])).softmax(1)  # Eq. 13
            h2, c2 = self.language_lstm(torch.cat([(attention * memory).sum(1), word], -1), (h2, c2))  # Eq. 14
            outputs.append(h2)
            weights.append(attention[..., 0])
        log_probabilities = self.predict(self.dropout(torch.stack(outputs, 1))).float().log_softmax(-1)  # Eq. 15
        readout = Readout(log_probabilities.unflatten(0, shape), torch.stack(weights, 1).unflatten(0, shape))
        return readout, tuple(part.unflatten(0, shape) for part in (h1, c1, h2, c2))
