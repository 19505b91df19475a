"""M-VAM's shape. The defaults are the shipped model's; `AS_PRINTED` is the paper's."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ChangeConfig:
    # Eq. 1's raw dot product is in the thousands on frozen features, so its softmax is one-hot and its sigmoid flat.
    similarity: Literal["cosine", "dot"] = "cosine"
    # Without it a moved thing matches itself, and an added one its twin.
    viewpoint_prior: bool = True
    # "mean" (Eq. 9–10) drowns a small change, and lets one reach the decoder around the map.
    # "sorting" keeps several changes apart.
    pooling: Literal["weighted", "mean", "sorting"] = "weighted"
    refinement: int = 0  # channels of the layers that correct the map from each cell's neighbours; 0 has none
    width: int = 128  # of the learned features that cosine matching compares
    # A trained ResNet describes a spot below and right of each cell. Matches are moved back by this share of a cell.
    drift_down: float = 0.35
    drift_right: float = 0.2
    hidden: int = 192
    dropout: float = 0.1
    feature_dropout: float = 0.0  # on the backbone's channels, against learning the training things by heart
    max_words: int = 24
    hedge: float = 0.0  # a name less probable than this gives way to "person" or "something"


AS_PRINTED = ChangeConfig("dot", False, "mean", drift_down=0, drift_right=0, hidden=512, dropout=0.5, max_words=20)
