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
        self.model = _tower(files, "vision")

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.model(pixels)
        return torch.cat([output.last_hidden_state, output.pooler_output[:, None]], 1)

    @property
    def _head(self) -> Any:
        return getattr(self.model, "vision_model", self.model).head  # early transformers 5 nests the tower

    def pooled(self, cells: Tensor, bias: Tensor) -> Tensor:
        """The pooling head on one picture's [cells, channels], with `bias` [cells] added to its attention's logits."""
        head = self._head
        cells, bias = cells.to(head.probe.dtype), bias.to(head.probe.dtype)
        attended, _ = head.attention(head.probe[0], cells, cells, attn_mask=bias[None])
        pooled: Tensor = attended + head.mlp(head.layernorm(attended))
        return pooled[0].float()

    def pooled_alone(self, cells: Tensor) -> Tensor:
        """What the pooling head would give if it attended to one cell only, for each cell of [..., channels].

        That puts each cell into the phrases' space (MaskCLIP; Zhou et al., 2022).
        """
        head = self._head
        attention = head.attention
        _, _, value_weight = attention.in_proj_weight.chunk(3)
        _, _, value_bias = attention.in_proj_bias.chunk(3)
        cells = cells.to(value_weight.dtype).contiguous()  # or the weights would be copied for each picture
        attended = attention.out_proj(F.linear(cells, value_weight, value_bias))
        pooled: Tensor = attended + head.mlp(head.layernorm(attended))
        return pooled.float()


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
    cells = F.layer_norm(siglip.pooled_alone(of_siglip[:, :CELLS]), [SIGLIP_CHANNELS])
    summary = F.layer_norm(of_siglip[:, CELLS:], [SIGLIP_CHANNELS])
    # SigLIP keeps facts about the whole photo in stray cells. An average over like cells puts each fact on its thing.
    cells = like_cells(of_dino[:, :CELLS]) @ cells
    return torch.cat([torch.cat([cells, summary], 1), of_dino], -1)


def like_cells(cells: Tensor) -> Tensor:
    """[pictures, cells, cells]: each row sums to 1, and is high at the cells that look like its own."""
    directions = F.normalize(cells - cells.mean(1, keepdim=True), dim=-1)
    return (directions @ directions.mT / _LIKENESS_TEMPERATURE).softmax(-1)
