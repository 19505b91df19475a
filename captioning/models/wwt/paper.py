"""WWT as printed (Xiao et al., AAAI 2019), Eq. 1–11: each word attends to a concept (what) and a region (where).

T is `detected` [photos, concepts]. Whatever changes from word to word is [photos, captions, steps, ...].
The layers that hold the paper's weights are arguments, under the paper's names.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.decoding import State


def for_each_word(per_photo: Tensor) -> Tensor:
    """Adds the axes of captions and steps."""
    return per_photo[:, None, None]


def weighted_sum(weights: Tensor, rows: Tensor) -> Tensor:
    """[photos, captions, steps, n] × [photos, n, m], without a copy of `rows` for each caption."""
    return (weights.flatten(1, 2) @ rows).unflatten(1, weights.shape[1:3])


def run_lstm(lstm: nn.LSTM, inputs: Tensor, state: State) -> tuple[Tensor, State]:
    """Over all steps. `state` is empty at a caption's start."""
    photos_and_captions = inputs.shape[:2]
    if inputs.shape[2] == 1 and inputs.device.type == "cpu":
        # For one step, the layer would spend most of its time laying out its weights.
        state = state or (inputs.new_zeros(*photos_and_captions, lstm.hidden_size),) * 2
        h, c = torch.lstm_cell(inputs.flatten(0, 2), [part.flatten(0, 1) for part in state], *lstm.all_weights[0])
        h, c = h.unflatten(0, photos_and_captions), c.unflatten(0, photos_and_captions)
        return h[:, :, None], (h, c)
    start = tuple(part.flatten(0, 1)[None].contiguous() for part in state)
    outputs, end = lstm(inputs.flatten(0, 1), start or None)
    return outputs.unflatten(0, photos_and_captions), tuple(part[0].unflatten(0, photos_and_captions) for part in end)


def sentence_state(lstm_s: nn.LSTM, embedded_words: Tensor, state: State) -> tuple[Tensor, State]:
    return run_lstm(lstm_s, embedded_words, state)  # Eq. 1: h^s


def attention_state(lstm: nn.LSTM, context: Tensor, h_s: Tensor, state: State) -> tuple[Tensor, State]:
    """`context` holds T and v_f."""
    inputs = torch.cat([for_each_word(context).expand_as(h_s), h_s], -1)
    return run_lstm(lstm, inputs, state)  # Eq. 1: h^t, and with another LSTM Eq. 3: h^c


def concept_scores(
    w_t: nn.Linear, w_ht: nn.Linear, w_at: Callable[[Tensor], Tensor], detected: Tensor, h_t: Tensor
) -> Tensor:
    """Their softmax over the concepts is α^t."""
    z = torch.tanh(for_each_word(w_t(detected)) + w_ht(h_t))  # Eq. 2
    scores: Tensor = w_at(z)  # Eq. 2
    return scores.float()


def attended_concept(detected: Tensor, alpha_t: Tensor) -> Tensor:
    return for_each_word(detected) * alpha_t  # Eq. 2: a^t


def cell_scores(w_hc: nn.Linear, w_ac: nn.Linear, keys: Tensor, h_c: Tensor) -> Tensor:
    """Their softmax over the cells is α^c. `keys` is W^c V_c + b^c, which is the same for every word."""
    z = (for_each_word(keys) + w_hc(h_c)[..., None, :]).tanh_()  # Eq. 4
    scores: Tensor = w_ac(z)[..., 0]  # Eq. 4
    return scores.float()


def attended_region(detected: Tensor, alpha_c: Tensor, values: Tensor) -> Tensor:
    a_c = weighted_sum(alpha_c, values)  # Eq. 5
    return for_each_word(detected) * a_c  # the gate after Eq. 5: c_t


def distinctive_loss(alpha_t: Tensor, detected: Tensor, absent: Tensor, margin: float) -> Tensor:
    """For each word. `absent` is T⁻ and `margin` is β."""
    match = (attended_concept(detected, alpha_t) * for_each_word(detected)).sum(-1)
    mismatch = (attended_concept(absent, alpha_t) * for_each_word(detected)).sum(-1)
    shortfall = margin - (match - mismatch)  # Eq. 6
    return 2 * shortfall.relu()  # Eq. 7, whose two terms are equal: Σ a⁻ T and Σ a T⁻ are the same sum


def reward_weight(alpha_t: Tensor, detected: Tensor, is_written: Tensor) -> Tensor:
    """[photos, captions]: 1 where a caption's concepts cover T, and more the further they are from it."""
    attended = (alpha_t * is_written[..., None]).sum(2) * detected[:, None]  # Σ a^t over the caption
    return 1 / F.cosine_similarity(attended, detected[:, None], dim=-1, eps=1e-20)  # Eq. 11: r_w


def self_critical_loss(
    negative_log_likelihood: Tensor, rewards: Tensor, baseline: Tensor, r_w: Tensor, scale: float
) -> Tensor:
    """For each photo, a loss whose gradient is the paper's. The samples are [photos, samples]; `scale` is λ_θ."""
    relative_reward = rewards - baseline[:, None]  # Eq. 10
    return scale * (r_w * relative_reward * negative_log_likelihood).mean(-1)  # Eq. 8, 9 and 11
