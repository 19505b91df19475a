"""Runs the language model alone, on a prompt whose pictures were encoded once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch

from captioning.core.devices import has_fast_bfloat16
from captioning.core.grid import Array
from captioning.models.hf.attention import KeysAndValues, Pass, use_our_attention
from captioning.models.hf.token_grid import boxes_in_one_grid, boxes_in_square_tiles

# ── Families ──────────────────────────────────────────────────────────────────────────────────────────────────────────
# The architectures that have fast maps, and what sets each apart. Any other is run by the library itself.


@dataclass(frozen=True)
class Family:
    # From the image processor, each picture's width and height, and the number of all their tokens.
    token_boxes: Callable[[Any, Sequence[tuple[int, int]], int], list[Array]]
    looks_ahead: Literal["nowhere", "in a picture", "in the prompt"] = "nowhere"  # where tokens attend to later ones


# By a configuration's `model_type`.
FAMILIES = {
    "gemma3": Family(boxes_in_square_tiles, looks_ahead="in a picture"),
    "idefics3": Family(boxes_in_square_tiles),  # SmolVLM is one
    "internvl": Family(boxes_in_square_tiles),
    "llava": Family(boxes_in_square_tiles),
    "paligemma": Family(boxes_in_square_tiles, looks_ahead="in the prompt"),
    "qwen2_vl": Family(boxes_in_one_grid),
    "qwen2_5_vl": Family(boxes_in_one_grid),
    "qwen3_vl": Family(boxes_in_one_grid),
    "smolvlm": Family(boxes_in_square_tiles),  # SmolVLM2
}


# ── The decoder ───────────────────────────────────────────────────────────────────────────────────────────────────────


@dataclass(frozen=True)
class Prompt:
    tokens: torch.Tensor  # [tokens]
    embeddings: torch.Tensor  # [1, tokens, width], with the pictures in their places
    positions: torch.Tensor  # [1, tokens]; for Qwen-VL, one such for each axis
    of_pictures: torch.Tensor  # the numbers of the tokens that stand for pictures
    deep_features: Sequence[torch.Tensor] = ()  # Qwen3-VL adds these to them in its first layers


@dataclass(frozen=True)
class Context:
    """All that has been read but the last token, from which the next one will be predicted."""

    prompt: Prompt
    visible: torch.Tensor  # [batch, the prompt's tokens]
    memory: list[KeysAndValues]
    picture_states: torch.Tensor  # the last ones: [batch, the pictures' tokens, width]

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
        self._its_own_attention = self._language_model.config._attn_implementation  # noqa: SLF001
        use_our_attention(self._language_model)
        self.has_fast_passes = network.device.type == "cpu" and has_fast_bfloat16(network.device)
        self.layers: int = self._language_model.config.num_hidden_layers

    def restore(self) -> None:
        """Gives the model its own attention back. This decoder is then of no more use."""
        self._language_model.set_attn_implementation(self._its_own_attention)

    def fast(self) -> torch.autocast:
        """bfloat16 on a processor that has it, for passes over many tokens. A GPU has the weights in theirs."""
        return torch.autocast("cpu", torch.bfloat16, enabled=self.has_fast_passes)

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
        return Prompt(
            tokens,
            given["inputs_embeds"].to(self._network.dtype),
            positions,
            of_pictures,
            given.get("deepstack_visual_embeds") or (),
        )

    @torch.no_grad()
    def read(self, prompt: Prompt, hidden: torch.Tensor) -> Context:
        """`hidden` is [batch, picture tokens]. No token attends to those, in any layer."""
        count, device = len(prompt.tokens), prompt.tokens.device
        visible = torch.ones(len(hidden), count, dtype=torch.bool, device=device)
        visible[:, prompt.of_pictures] = ~hidden.to(device)
        # A hidden token that comes first would have nothing to attend to, were it not for itself.
        allowed = visible[:, None] | torch.eye(count, dtype=torch.bool, device=device)
        is_of_a_picture = torch.zeros(count, dtype=torch.bool, device=device).index_fill(0, prompt.of_pictures, True)
        this_pass = Pass(allowed & self._reach(is_of_a_picture), earlier=[])
        deep = {}
        if prompt.deep_features:
            features = [each.repeat(len(hidden), 1) for each in prompt.deep_features]
            deep = {"visual_pos_masks": is_of_a_picture.expand(len(hidden), -1), "deepstack_visual_embeds": features}
        states = self._run(prompt.embeddings.expand(len(hidden), -1, -1), prompt.positions, this_pass, **deep)
        memory = [(keys[:, :, :-1], values[:, :, :-1]) for keys, values in this_pass.memory]
        return Context(prompt, visible, memory, states[:, prompt.of_pictures])

    def _reach(self, is_of_a_picture: torch.Tensor) -> torch.Tensor:
        """[tokens, tokens]: who in the prompt may attend to whom."""
        everywhere = is_of_a_picture.new_ones(len(is_of_a_picture), len(is_of_a_picture))
        if self.family.looks_ahead == "in the prompt":
            return everywhere
        if self.family.looks_ahead == "nowhere":
            return everywhere.tril()
        stretch = (~is_of_a_picture).cumsum(0)  # the same throughout one picture
        return everywhere.tril() | ((stretch[:, None] == stretch) & is_of_a_picture[:, None] & is_of_a_picture)

    def output_vectors(self, tokens: Sequence[int]) -> torch.Tensor:
        """[tokens, width]: their rows of the language head."""
        vectors: torch.Tensor = self._network.get_output_embeddings().weight[list(tokens)]
        return vectors.float()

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

    def _run(self, embeddings: torch.Tensor, positions: torch.Tensor, this_pass: Pass, **more: object) -> torch.Tensor:
        positions = positions.expand(*positions.shape[:-2], len(embeddings), -1)
        states: torch.Tensor = self._language_model(
            inputs_embeds=embeddings, position_ids=positions, use_cache=False, this_pass=this_pass, **more
        ).last_hidden_state
        this_pass.states = states.detach()
        return states
