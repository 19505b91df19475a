"""Runs the language model alone, on a prompt whose pictures were encoded once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from captioning.core.devices import has_fast_bfloat16
from captioning.core.grid import Array
from captioning.models.hf.attention import KeysAndValues, Pass, use_our_attention
from captioning.models.hf.token_grid import boxes_in_one_grid, boxes_in_square_tiles

# ── Families ──────────────────────────────────────────────────────────────────────────────────────────────────────────
# The architectures that can be mapped, and what sets each apart. Any other gives words and probabilities alone.


@dataclass(frozen=True)
class Family:
    # From the image processor, each picture's width and height, and the number of all their tokens.
    token_boxes: Callable[[Any, Sequence[tuple[int, int]], int], list[Array]]
    prompt_is_causal: bool = True  # or else its tokens also attend to those after them


# By a configuration's `model_type`.
FAMILIES = {
    "idefics3": Family(boxes_in_square_tiles),  # SmolVLM is one
    "llava": Family(boxes_in_square_tiles),
    "paligemma": Family(boxes_in_square_tiles, prompt_is_causal=False),
    "qwen2_vl": Family(boxes_in_one_grid),
    "qwen2_5_vl": Family(boxes_in_one_grid),
}


# ── The decoder ───────────────────────────────────────────────────────────────────────────────────────────────────────


@dataclass(frozen=True)
class Prompt:
    tokens: torch.Tensor  # [tokens]
    embeddings: torch.Tensor  # [1, tokens, width], with the pictures in their places
    positions: torch.Tensor  # [1, tokens]; for Qwen-VL, one such for each axis
    of_pictures: torch.Tensor  # the numbers of the tokens that stand for pictures


@dataclass(frozen=True)
class Context:
    """All that has been read but the last token, from which the next one will be predicted."""

    prompt: Prompt
    visible: torch.Tensor  # [batch, the prompt's tokens]
    memory: list[KeysAndValues]

    @property
    def length(self) -> int:
        return self.memory[0][0].shape[2]


class _Intercepted(Exception):
    """Carries the language model's input out of the model's own forward pass."""


class Decoder:
    def __init__(self, network: Any, family: Family) -> None:
        self._network = network
        self.family = family
        self._language_model = network.get_decoder()
        use_our_attention(self._language_model)
        self.layers: int = self._language_model.config.num_hidden_layers

    def fast(self) -> torch.autocast:
        """bfloat16 on a processor that has it, for passes over many tokens. A GPU has the weights in theirs."""
        device = self._network.device
        return torch.autocast("cpu", torch.bfloat16, enabled=device.type == "cpu" and has_fast_bfloat16(device))

    @torch.no_grad()
    def encode(self, inputs: Any) -> Prompt:
        """The model merges pictures and text in its own way, and is stopped before its language model."""

        def intercept(_module: object, _arguments: object, keywords: dict[str, Any]) -> None:
            raise _Intercepted(keywords)

        with self._language_model.register_forward_pre_hook(intercept, with_kwargs=True), self.fast():
            try:
                self._network(**inputs, use_cache=False)
            except _Intercepted as intercepted:
                (given,) = intercepted.args

        tokens = inputs["input_ids"][0]
        positions = given.get("position_ids")
        if positions is None:
            positions = torch.arange(len(tokens), device=tokens.device)[None]
        of_pictures = (tokens == self._network.config.image_token_id).nonzero()[:, 0]
        return Prompt(tokens, given["inputs_embeds"].to(self._network.dtype), positions, of_pictures)

    @torch.no_grad()
    def read(self, prompt: Prompt, hidden: torch.Tensor) -> Context:
        """`hidden` is [batch, picture tokens]. No token attends to those, in any layer."""
        count, device = len(prompt.tokens), prompt.tokens.device
        visible = torch.ones(len(hidden), count, dtype=torch.bool, device=device)
        visible[:, prompt.of_pictures] = ~hidden.to(device)
        # A hidden token that comes first would have nothing to attend to, were it not for itself.
        allowed = visible[:, None] | torch.eye(count, dtype=torch.bool, device=device)
        this_pass = Pass(allowed.tril() if self.family.prompt_is_causal else allowed, earlier=[])
        self._run(prompt.embeddings.expand(len(hidden), -1, -1), prompt.positions, this_pass)
        return Context(prompt, visible, [(keys[:, :, :-1], values[:, :, :-1]) for keys, values in this_pass.memory])

    def go_on(
        self, context: Context, tokens: Sequence[int], *, keeps_attention: bool = False
    ) -> tuple[torch.Tensor, Pass]:
        """The log probabilities of what follows each of `tokens`: [batch, tokens, vocabulary]."""
        prompt, batch, device = context.prompt, len(context.visible), context.visible.device
        last_of_prompt = len(prompt.tokens) - 1
        total = context.length + len(tokens)
        numbers = torch.arange(context.length, total, device=device)
        positions = prompt.positions[..., -1:] + numbers - last_of_prompt
        visible = torch.nn.functional.pad(context.visible, (0, total - len(prompt.tokens)), value=True)
        is_not_later = torch.arange(total, device=device) <= numbers[:, None]
        this_pass = Pass(visible[:, None] & is_not_later, context.memory, keeps_attention)

        embeddings = self._language_model.get_input_embeddings()(torch.tensor([list(tokens)], device=device))
        embeddings.requires_grad_(torch.is_grad_enabled())  # the weights are frozen, so the graph starts here
        states = self._run(embeddings.expand(batch, -1, -1), positions, this_pass)
        with torch.autocast("cpu", enabled=False):  # a logit of 20 in bfloat16 is only good to 0.06
            logits = self._network.get_output_embeddings()(states.to(self._network.dtype))
        logits = logits.float()
        if softcap := getattr(self._language_model.config, "final_logit_softcapping", None):  # Gemma 2
            logits = softcap * torch.tanh(logits / softcap)
        return logits.log_softmax(-1), this_pass

    def _run(self, embeddings: torch.Tensor, positions: torch.Tensor, this_pass: Pass) -> torch.Tensor:
        positions = positions.expand(*positions.shape[:-2], len(embeddings), -1)
        states: torch.Tensor = self._language_model(
            inputs_embeds=embeddings, position_ids=positions, use_cache=False, this_pass=this_pass
        ).last_hidden_state
        return states
