"""A faint map says that nothing changed, whatever the decoder has learned.

The map's peak is the chance of a change. Under one half, a fixed sentence takes the rest of that chance at each of its
words. So an empty map gives that sentence with certainty.
"""

import torch
from torch import Tensor

from captioning.core.transfer import sent_like
from captioning.core.vocabulary import END, START
from captioning.models.mvam import paper

FAINT_PEAK = 0.5
_LEFT = -1  # stands for the position of a caption that has left the sentence


def with_no_change(
    log_probabilities: Tensor, unchanged: Tensor, previous: Tensor, position: Tensor | None, words: list[int]
) -> tuple[Tensor, Tensor]:
    """Mixes the sentence of `words` into the decoder's words [pairs, captions, steps, words].

    `position` [pairs, captions] is how far each caption has followed it, or None at first. The new one is returned.
    """
    sentence = sent_like(previous, [START, *words, END])
    peak = paper.changed_map(unchanged).amax((1, 2))
    no_change = torch.where(peak < FAINT_PEAK, 1 - peak, 0)

    position = torch.zeros_like(previous[..., 0]) if position is None else position
    positions = []
    for word in previous.unbind(-1):
        follows = (position != _LEFT) & (word == sentence[position]) & (word != END)
        position = torch.where(follows, position + 1, _LEFT)
        positions.append(position)
    due = torch.stack(positions, -1)[..., None]  # [pairs, captions, steps, 1]

    share = no_change.view(-1, 1, 1, 1) * (due != _LEFT)
    is_due = sentence[due] == torch.arange(log_probabilities.shape[-1], device=due.device)
    return torch.logaddexp((1 - share).log() + log_probabilities, (share * is_due).log()), position
