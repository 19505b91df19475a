"""Replaces a language model's own attention, so that it can be read, be blindfolded, and give every word's gradient."""

from dataclasses import dataclass, field
from typing import Any

import torch

_ATTENTION = "caption_lens"  # under which transformers knows `attend`

KeysAndValues = tuple[torch.Tensor, torch.Tensor]  # each [batch, heads, tokens, width]


@dataclass
class Pass:
    """What one pass through the layers needs, and what it leaves behind."""

    allowed: torch.Tensor  # [batch, new tokens, earlier and new tokens]: who may attend to whom
    earlier: list[KeysAndValues]  # for each layer; empty at the start of the prompt
    keeps_attention: bool = False
    memory: list[KeysAndValues] = field(default_factory=list)  # `earlier` and the new tokens
    attention: list[torch.Tensor] = field(default_factory=list)  # each layer's [batch, heads, new tokens, all tokens]
    states: torch.Tensor = field(default_factory=torch.Tensor)  # the last ones: [batch, new tokens, width]


def attend(
    _module: torch.nn.Module,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    _mask: object,
    *,
    this_pass: Pass,
    scaling: float,
    softcap: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """No gradient flows from one token to another, so one backward pass keeps all the words' gradients apart."""
    all_keys, all_values = keys.detach(), values.detach()
    if this_pass.earlier:
        earlier_keys, earlier_values = this_pass.earlier[len(this_pass.memory)]
        all_keys = torch.cat([earlier_keys, all_keys], 2)
        all_values = torch.cat([earlier_values, all_values], 2)
    this_pass.memory.append((all_keys, all_values))

    heads = queries.shape[1]
    own = all_keys.shape[2] - keys.shape[2]  # the diagonal on which a token meets itself
    scores = queries @ _for_each_head(all_keys, heads).transpose(2, 3)
    if queries.requires_grad:
        on_itself = (queries * _for_each_head(keys, heads)).sum(-1)
        scores = scores.diagonal_scatter(on_itself, own, 2, 3)
    scores = scores * scaling
    if softcap:  # Gemma 2
        scores = softcap * torch.tanh(scores / softcap)

    allowed = this_pass.allowed
    if sliding_window:  # Gemma and Mistral
        allowed = allowed.triu(own - sliding_window + 1)
    weights = scores.masked_fill(~allowed[:, None], -torch.inf).float().softmax(-1)
    if this_pass.keeps_attention:
        this_pass.attention.append(weights)
    weights = weights.to(values.dtype)
    mixed = weights @ _for_each_head(all_values, heads)
    if queries.requires_grad:
        zero_with_a_gradient = _for_each_head(values - values.detach(), heads)
        mixed = mixed + weights.diagonal(own, 2, 3)[..., None] * zero_with_a_gradient
    return mixed.transpose(1, 2).contiguous(), None


def _for_each_head(shared: torch.Tensor, heads: int) -> torch.Tensor:
    """Several heads may share their keys and values."""
    return shared.repeat_interleave(heads // shared.shape[1], dim=1)


def use_our_attention(language_model: Any) -> None:
    """From then on, each call of the model takes a `this_pass`."""
    from transformers import AttentionInterface  # slow to import

    AttentionInterface.register(_ATTENTION, attend)
    language_model.set_attn_implementation(_ATTENTION)
