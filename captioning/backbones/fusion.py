"""SigLIP knows what is in a photo, and DINOv2 knows where one thing ends. This joins their rows into one grid."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.backbones.grid import CELLS
from captioning.backbones.siglip import SIGLIP_CHANNELS, SigLip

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
