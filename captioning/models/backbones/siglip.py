"""SigLIP (Zhai et al., 2023), whose two towers put pictures and phrases into one space. Each is loaded by itself."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from captioning.models.backbones import CELLS
from captioning.models.backbones.networks import Files, with_weights

SIGLIP_CHANNELS = 768
_PHRASE_TOKENS = 64  # the text tower was trained on phrases padded to this length, and reads its last place
_END_TOKEN = 1  # which also pads


class SigLip(nn.Module):
    """The vision tower's last layer. The summary is its pooling head's output, which lies in the phrases' space."""

    def __init__(self, files: Files) -> None:
        super().__init__()
        model = _tower(files, "vision")
        self.tower = getattr(model, "vision_model", model)  # early transformers 5 nests it
        self.tower.head = PoolingHead(self.tower.head)

    @property
    def head(self) -> "PoolingHead":
        head: PoolingHead = self.tower.head
        return head

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.tower(pixels)
        return torch.cat([output.last_hidden_state, output.pooler_output[:, None]], 1)


class PoolingHead(nn.Module):
    """SigLIP's head, in which one learned query attends to the cells.

    The query never changes, so it is multiplied into the keys' weights once. No cell then needs a key or a value.
    """

    key_weights: Tensor  # [heads, channels]
    value_weights: Tensor  # [heads, channels of a head, channels]
    value_bias: Tensor

    @torch.no_grad()
    def __init__(self, pretrained: Any) -> None:
        super().__init__()
        attention = pretrained.attention
        by_head = (attention.num_heads, attention.head_dim)
        query_weight, key_weight, value_weight = attention.in_proj_weight.chunk(3)
        query_bias, _, value_bias = attention.in_proj_bias.chunk(3)  # a softmax ignores the keys' bias
        query = F.linear(pretrained.probe.flatten(), query_weight, query_bias) / attention.head_dim**0.5
        self.register_buffer("key_weights", (query[:, None] * key_weight).unflatten(0, by_head).sum(1))
        self.register_buffer("value_weights", value_weight.unflatten(0, by_head).clone())
        self.register_buffer("value_bias", value_bias.clone())
        self.output = attention.out_proj
        self.layernorm, self.mlp = pretrained.layernorm, pretrained.mlp

        self.value_and_output = nn.Linear(attention.embed_dim, attention.embed_dim)
        self.value_and_output.weight.copy_(self.output.weight @ value_weight)
        self.value_and_output.bias.copy_(self.output(value_bias))

    def forward(self, cells: Tensor, bias: Tensor | float = 0.0) -> Tensor:
        """[..., cells, channels] → [..., channels]. `bias` [cells] is added to the attention's logits."""
        cells = cells.to(self.key_weights.dtype)
        logits = (self.key_weights @ cells.mT).float() + bias
        seen_by_heads = logits.softmax(-1).to(cells.dtype) @ cells
        values = torch.einsum("...hc,hvc->...hv", seen_by_heads, self.value_weights).flatten(-2)
        return self._feed_forward(self.output(values + self.value_bias))

    def alone(self, cells: Tensor) -> Tensor:
        """What it would give if it attended to one cell only, for each cell of [..., channels].

        That puts each cell into the phrases' space (MaskCLIP; Zhou et al., 2022).
        """
        cells = cells.to(self.key_weights.dtype).contiguous()  # or the weights would be copied for each picture
        return self._feed_forward(self.value_and_output(cells))

    def _feed_forward(self, attended: Tensor) -> Tensor:
        pooled: Tensor = attended + self.mlp(self.layernorm(attended))
        return pooled


class SigLipText(nn.Module):
    """The text tower."""

    def __init__(self, files: Files) -> None:
        super().__init__()
        from tokenizers import Tokenizer

        self.model = _tower(files, "text")
        self._tokenizer = Tokenizer.from_file(files["tokenizer.json"])
        self._tokenizer.enable_truncation(_PHRASE_TOKENS)
        self._tokenizer.enable_padding(pad_id=_END_TOKEN, length=_PHRASE_TOKENS)

    def forward(self, phrases: Sequence[str]) -> Tensor:
        """[phrases, channels], each of length 1."""
        tokens = torch.tensor([encoded.ids for encoded in self._tokenizer.encode_batch(list(phrases))])
        return F.normalize(self.model(tokens.to(self.model.device)).pooler_output.float(), dim=-1)

    def word_vectors(self, words: Sequence[str]) -> Tensor:
        """[words, channels]: the mean of each word's tokens as they enter the tower, which does not run."""
        tokens = torch.tensor([encoded.ids for encoded in self._tokenizer.encode_batch(list(words))])
        vectors: Tensor = F.embedding_bag(tokens, self.model.get_input_embeddings().weight, padding_idx=_END_TOKEN)
        return vectors.float()


def _tower(files: Files, kind: str) -> Any:
    """`kind` is "vision" or "text". The other tower's half of the file is never read."""
    from transformers import SiglipTextModel, SiglipVisionModel

    tower = SiglipVisionModel if kind == "vision" else SiglipTextModel
    settings = json.loads(Path(files["config.json"]).read_bytes())[f"{kind}_config"]
    # The default tokens are CLIP's, of which transformers would warn.
    config = tower.config_class(**settings, bos_token_id=None, eos_token_id=None)
    with safe_open(files["model.safetensors"], framework="pt") as stored:
        names = stored.keys()
        weights = {name: stored.get_tensor(name) for name in names if name.startswith(f"{kind}_model.")}
    return with_weights(tower, config, weights)


# ── SigLIP with DINOv2 ────────────────────────────────────────────────────────────────────────────────────────────────
# SigLIP knows what is in a photo, and DINOv2 knows where one thing ends. This joins their rows into one grid.

_LIKENESS_TEMPERATURE = 0.15  # of the cosine of two cells; the lower, the fewer cells are averaged


def fuse_siglip_and_dino(networks: Sequence[nn.Module], rows: Sequence[Tensor]) -> Tensor:
    """[pictures, 197, channels]. SigLIP's channels come first, and lie in the space of its phrases."""
    siglip, _ = networks
    of_siglip, of_dino = rows
    assert isinstance(siglip, SigLip)
    cells = F.layer_norm(siglip.head.alone(of_siglip[:, :CELLS]).float(), [SIGLIP_CHANNELS])
    summary = F.layer_norm(of_siglip[:, CELLS:], [SIGLIP_CHANNELS])
    # SigLIP keeps facts about the whole photo in stray cells. An average over like cells puts each fact on its thing.
    cells = like_cells(of_dino[:, :CELLS]) @ cells
    return torch.cat([torch.cat([cells, summary], 1), of_dino], -1)


def like_cells(cells: Tensor) -> Tensor:
    """[pictures, cells, cells]: each row sums to 1, and is high at the cells that look like its own."""
    directions = F.normalize(cells - cells.mean(1, keepdim=True), dim=-1)
    return (directions @ directions.mT / _LIKENESS_TEMPERATURE).softmax(-1)
