"""The arithmetic of `token-activation` and `activation-attention`.

Both start from what the pictures' tokens would say, if the language head were applied to their last states.
"""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from captioning.core.grid import Array

_TINY = 1e-9
_NEIGHBOUR = 0.35  # a neighbour's weight in a blur, against 1 for the cell itself
_PREDICTING = 0.4  # the weight of the position that predicts a token, against 1 for the one that reads it back
_COARSEST_SMOOTHED = 12  # cells along a side. On a coarser grid, a window of 3×3 would wipe out a whole thing


def token_activations(of_pictures: Array, of_answer: Array, tokens: list[int]) -> Array:
    """Li et al. (ICCV 2025): each token's activation, less what the earlier tokens' explain by least squares.

    `of_pictures` holds each token's logit at the pictures' tokens, and `of_answer` at the answer's own.
    """
    activations = of_pictures.clip(min=0)
    cleared = activations.copy()
    for position, token in enumerate(tokens):
        relevance = of_answer[position, :position].clip(min=0) * (np.array(tokens[:position]) != token)
        interference = relevance @ activations[:position]
        scale = activations[position] @ interference / max(interference @ interference, _TINY)
        cleared[position] -= scale * interference
    return cleared.clip(min=0)


def rank_smoothed(maps: Array) -> Array:
    """Their rank Gaussian filter, on the last two axes: a weighted median, which widens where a window is uneven."""
    if min(maps.shape[-2:]) < _COARSEST_SMOOTHED:
        return maps
    ranked = np.sort(_windows(maps, "reflect").reshape(*maps.shape, -1))
    spread = (ranked.std(-1) / ranked.mean(-1).clip(min=_TINY)).clip(min=1e-3)[..., None]
    from_the_median = np.arange(ranked.shape[-1]) - ranked.shape[-1] // 2
    weights = np.exp(-(from_the_median**2) / (2 * spread**2))
    return np.asarray((ranked * weights).sum(-1) / weights.sum(-1), np.float32)


def standing_out(of_pictures: Array) -> Array:
    """In deviations: where a token's logit is higher than the caption's usual one, more so than elsewhere."""
    leads = of_pictures - of_pictures.mean(0) * (len(of_pictures) > 1)
    leads -= leads.mean(1, keepdims=True)
    return np.asarray((leads / (leads.std(1, keepdims=True) + _TINY)).clip(min=0))


def focused_attention(attention: Array, tokens_at: NDArray[np.intp]) -> Array:
    """One layer's [heads, 1 + answer's tokens, pictures' tokens] → [answer's tokens, pictures' tokens].

    A few heads look at the thing that is named, and most at scattered tokens. Those few are told by looking at
    neighbouring cells, so no head has to be chosen for a model. `tokens_at` holds the token in each cell.
    """
    excess = (attention - attention.mean(1, keepdims=True)).clip(min=0)
    looks = np.concatenate([excess[:, 1:], _PREDICTING * excess[:, :-1]])
    focused = looks * _autocorrelation(looks[..., tokens_at])[..., None] ** 2
    weight_of_a_head = focused.sum((1, 2))
    return np.asarray(np.tensordot(weight_of_a_head, focused, 1))


def _autocorrelation(maps: Array) -> Array:
    """Between neighbouring cells of [..., pictures, rows, columns]. It is near 1 for a blob, and 0 for scatter."""
    whole = (-3, -2, -1)
    centred = maps - maps.mean(whole, keepdims=True)
    across = (centred[..., 1:] * centred[..., :-1]).sum(whole)
    down = (centred[..., 1:, :] * centred[..., :-1, :]).sum(whole)
    variation = 2 * np.square(centred).sum(whole)
    return np.asarray(((across + down) / variation.clip(min=np.finfo(np.float32).tiny)).clip(min=0))


def blurred(maps: Array) -> Array:
    """On the last two axes."""
    along = np.array([_NEIGHBOUR, 1, _NEIGHBOUR], np.float32)
    return np.asarray((_windows(maps, "edge") * np.outer(along, along)).sum((-2, -1)) / along.sum() ** 2)


def _windows(maps: Array, padding: Literal["edge", "reflect"]) -> Array:
    padded = np.pad(maps, [*[(0, 0)] * (maps.ndim - 2), (1, 1), (1, 1)], padding)
    return sliding_window_view(padded, (3, 3), (-2, -1))
