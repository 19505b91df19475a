"""WWT's parts and sizes. Checkpoints store these fields, and `--set theme.NAME` sets them."""

from dataclasses import dataclass

from pydantic import ConfigDict, with_config

from captioning.core.checkpoints import Amount, Count, Share


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class ThemeConfig:
    architecture: str = "wwt-tied"
    themes: Count = 512  # also the channels of V_c, which the gate after Eq. 5 multiplies by T
    hidden: Count = 256  # the size of the LSTMs' states
    attention: Count = 32  # l in Eq. 4
    concept_attention: bool = True
    spatial_attention: bool = True
    tied: bool = True  # the architecture "wwt-tied"; otherwise "wwt-paper"
    tie_strength: Amount = 1.5  # the power of α in a theme word's probability
    dropout: Share = 0.3
    max_words: Count = 20
    tidy: bool = True  # decoding never ends on "a" or "with", and never repeats three words in a row
    # The next two apply only to a finished model.
    final_tie_strength: Amount = 3.0
    caution: Amount = 1.0  # the power of T in a theme word's probability, against naming what was hardly detected
    grounded: bool = False  # the architecture "wwt-grounded", which alone reads the next two settings
    fade: Amount = 0.02  # the share of its pull that a concept keeps each time that it is said
    doubt: Amount = 0.0  # in a finished model, the power of 2T that further weakens the pull of a concept under ½

    @property
    def is_grounded(self) -> bool:
        return self.architecture == "wwt-grounded"


def as_printed(themes: int) -> ThemeConfig:
    return ThemeConfig("wwt-paper", themes, hidden=themes, attention=512, tied=False, dropout=0.5, tidy=False)
