"""M-VAM's parts and sizes. Checkpoints store these fields, and `--set change.NAME` sets them.

| Architecture   | similarity | viewpoint_prior | refinement | pooling   |
| mvam-paper     | dot        | false           | 0          | mean      |
| mvam-scenes    | cosine     | true            | 0          | weighted  |
| mvam-photos    | cosine     | true            | above 0    | sorting   |
| mvam-relations | cosine     | true            | above 0    | relations |
| mvam-things    | cosine     | true            | above 0    | things    |

Any other mixture of these parts is an ablation.
"""

from dataclasses import dataclass
from typing import Literal

from pydantic import ConfigDict, with_config

from captioning.core.checkpoints import Amount, Count, Share, Whole


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class ChangeConfig:
    architecture: str = "mvam-scenes"
    similarity: Literal["cosine", "dot"] = "cosine"
    viewpoint_prior: bool = True  # without it a moved thing matches itself, and an added one its twin
    pooling: Literal["weighted", "mean", "sorting", "relations", "things"] = "weighted"
    refinement: Whole = 0  # channels of the layers that correct the map from each cell's neighbours; 0 has none
    width: Count = 128  # of the learned features that cosine matching compares
    # A trained ResNet describes a spot below and right of each cell. Matches are moved back by this share of a cell.
    drift_down: Amount = 0.35
    drift_right: Amount = 0.2
    hidden: Count = 192  # the size of the decoder's states
    dropout: Share = 0.1
    feature_dropout: Share = 0.0  # on the backbone's channels, against learning the training things by heart
    max_words: Count = 24
    hedge: Amount = 0.0  # back-off: a name less probable than this gives way to "person" or "something"
    names: bool = False  # with things pooling: SigLIP names each thing, where otherwise the decoder learns the nouns
    no_change: str = "there is no change"  # with relations or things pooling: what is said of a faint map

    @property
    def has_names(self) -> bool:
        return self.names and self.pooling == "things"


AS_PRINTED = ChangeConfig(
    "mvam-paper",
    similarity="dot",
    viewpoint_prior=False,
    pooling="mean",
    drift_down=0,
    drift_right=0,
    hidden=512,
    dropout=0.5,
    max_words=20,
)
