"""WWT's shape. The defaults are the shipped model's; `as_printed` gives the paper's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ThemeConfig:
    themes: int = 512  # also the channels of V_c, which Eq. 5's gate multiplies by T
    hidden: int = 256
    attention: int = 32  # l in Eq. 4
    concept_attention: bool = True
    spatial_attention: bool = True
    # Ties α to T, the map to α's themes, and a theme's words to α. Without it Fig. 2 shows nothing that decides a word.
    tied: bool = True
    tie_strength: float = 1.5  # the power of α in a theme word's probability
    dropout: float = 0.3
    max_words: int = 20
    tidy: bool = True  # decoding never ends on "a" or "with", and never repeats three words in a row
    # The next two apply only to a finished model. In training the decoder would learn to undo them.
    final_tie_strength: float = 3.0
    caution: float = 1.0  # the power of T in a theme word's probability, against naming what was hardly detected


def as_printed(themes: int) -> ThemeConfig:
    return ThemeConfig(themes, hidden=themes, attention=512, tied=False, dropout=0.5, tidy=False)
