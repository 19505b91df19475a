"""The map methods. Each scores the pictures' tokens for every token of the answer, which gives each word its map."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from more_itertools import chunked

from captioning.core import occlusion
from captioning.core.errors import InputError
from captioning.core.events import Progress
from captioning.core.explanation import derived_by
from captioning.core.grid import Array
from captioning.models.hf.activations import blurred, focused_attention, rank_smoothed, standing_out, token_activations
from captioning.models.hf.attention import Pass
from captioning.models.hf.decoder import Context, Decoder
from captioning.models.hf.generation import Word
from captioning.models.hf.token_grid import TokenGrid

READBACK, GRADIENT, ATTENTION, OCCLUSION = "readback", "gradient-attention", "attention", "occlusion"
ACTIVATION, AGREEMENT = "token-activation", "activation-attention"
# The default is the one that won in docs/your-model.md.
METHODS = (AGREEMENT, READBACK, GRADIENT, ACTIVATION, ATTENTION, OCCLUSION)

_LAYERS = re.compile(r"(\d{1,4})(?:-(\d{1,4}))?")
_TOKENS_AT_ONCE = 800  # of prompts with a window hidden; it bounds the memory


@dataclass(frozen=True)
class Method:
    name: str
    layers: range

    @property
    def description(self) -> str:
        first, last = self.layers[0], self.layers[-1]
        layers = f"layer {first}" if first == last else f"layers {first} to {last}"
        how = {
            AGREEMENT: f"where the picture stands for the word, times its focused heads' attention in {layers}",
            ACTIVATION: "how far each of the picture's tokens stands for the word, less what the earlier words explain",
            READBACK: f"gradient × attention in {layers}, weighted by where it looks on reading the word back",
            GRADIENT: f"its attention in {layers}, times the word's gradient, where that is positive",
            ATTENTION: f"its attention to the picture in {layers}, averaged over the heads",
            OCCLUSION: "how far the word's log probability falls when a window of the picture's tokens is hidden",
        }
        return derived_by(self.name, how[self.name])


def method_named(written: str, layers: int) -> Method:
    """As in "attention", "attention:29" or "attention:10-19". Layers count from 0, and both ends are included."""
    name, has_layers, chosen = written.partition(":")
    if name not in METHODS:
        raise InputError(f"There is no map {name[:40]!r}. Choose from: {', '.join(METHODS)}.")
    if not has_layers:
        return Method(name, range(layers))
    if name in (OCCLUSION, ACTIVATION):
        raise InputError(f"The map {name} has no choice of layers.")
    match = _LAYERS.fullmatch(chosen.strip())
    wanted = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not wanted or wanted[-1] >= layers:
        raise InputError(
            f"There are no layers {chosen[:40]!r}. Name one from 0 to {layers - 1}, or a range: 0-{layers - 1}."
        )
    return Method(name, wanted)


def maps_of(
    method: Method,
    decoder: Decoder,
    context: Context,
    answer: list[int],
    words: Sequence[Word],
    token_grid: TokenGrid,
    progress: Progress,
) -> Array:
    """[words, pictures, rows, columns], none of them negative."""

    def on_cells(of_tokens: Array) -> Array:
        return token_grid.on_cells(np.stack([of_tokens[list(word.positions)].sum(0) for word in words]))

    if method.name == OCCLUSION:
        return on_cells(_occlusion(decoder, context, answer, token_grid, progress))
    if method.name not in (ACTIVATION, AGREEMENT):
        return on_cells(_from_attention(method, decoder, context, answer))

    with torch.no_grad():
        _, this_pass = _retraced(decoder, context, answer, keeps_attention=method.name == AGREEMENT)
    vectors = decoder.output_vectors(answer)
    of_pictures = (vectors @ context.picture_states[0].float().T).cpu().numpy()
    if method.name == ACTIVATION:
        of_answer = (vectors @ this_pass.states[0, 1:].float().T).cpu().numpy()
        return rank_smoothed(on_cells(token_activations(of_pictures, of_answer, answer)))

    attention = (this_pass.attention[layer][0][..., context.prompt.of_pictures] for layer in method.layers)
    tokens_at = token_grid.tokens_at()
    looks = np.sum([focused_attention(layer.float().cpu().numpy(), tokens_at) for layer in attention], axis=0)
    # Each of the two has its own stray peaks. A cell must have both, or lie next to both.
    return blurred(on_cells(standing_out(of_pictures))) * blurred(on_cells(looks))


def _from_attention(method: Method, decoder: Decoder, context: Context, answer: list[int]) -> Array:
    """[the answer's tokens, the pictures' tokens]"""
    needs_gradient = method.name != ATTENTION
    with torch.set_grad_enabled(needs_gradient):
        own, this_pass = _retraced(decoder, context, answer, keeps_attention=True)
        chosen = [this_pass.attention[layer] for layer in method.layers]
        gradients = torch.autograd.grad(own.sum(), chosen) if needs_gradient else ()

    def on_pictures(layers: Sequence[torch.Tensor]) -> Array:
        """Row t is of the position that predicts token t, so row t + 1 is of the one that reads it back."""
        of_each_layer = [layer[0].detach()[..., context.prompt.of_pictures].mean(0) for layer in layers]
        return torch.stack(of_each_layer).mean(0).cpu().numpy()

    plain = on_pictures(chosen)
    if method.name == ATTENTION:
        return plain[:-1]
    products = on_pictures([(layer * gradient).clamp(min=0) for layer, gradient in zip(chosen, gradients, strict=True)])
    if method.name == GRADIENT:
        return products[:-1]
    # Some tokens draw attention whatever the word is. Dividing by the caption's mean takes their lead away.
    usual = plain.mean(0).clip(min=np.finfo(np.float32).tiny)
    weighted: Array = products[:-1] * (plain[1:] / usual)
    return weighted


def _retraced(
    decoder: Decoder, context: Context, answer: list[int], *, keeps_attention: bool = False
) -> tuple[torch.Tensor, Pass]:
    """The log probability of each token, [batch, tokens], and the pass from the prompt's last token on."""
    read = [int(context.prompt.tokens[-1]), *answer]
    log_probabilities, this_pass = decoder.go_on(context, read, keeps_attention=keeps_attention)
    return log_probabilities[:, range(len(answer)), answer], this_pass


@torch.no_grad()
def _occlusion(
    decoder: Decoder, context: Context, answer: list[int], token_grid: TokenGrid, progress: Progress
) -> Array:
    """A token of the picture gets the mean fall over the windows that hide it."""
    prompt = context.prompt
    already = ~context.visible[:, prompt.of_pictures].cpu()
    windows = torch.tensor(np.array([token_grid.tokens_under(cells) for cells in occlusion.windows(token_grid.shape)]))
    # The first trial hides nothing more, and is measured in the same precision as the rest.
    trials = torch.cat([already, already | windows])

    results: list[torch.Tensor] = []
    for some in chunked(trials, max(1, _TOKENS_AT_ONCE // len(prompt.tokens))):
        progress.stop_if_asked()
        with decoder.fast():
            own, _ = _retraced(decoder, decoder.read(prompt, torch.stack(some)), answer)
        results += own.cpu()
        progress.reach(len(results), len(trials))

    falls = results[0] - torch.stack(results[1:])  # [windows, the answer's tokens]
    shares = windows / windows.sum(0).clamp(min=1)
    return (falls.T @ shares).clamp(min=0).numpy()
