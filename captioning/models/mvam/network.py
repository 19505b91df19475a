"""M-VAM (Shi et al., ECCV 2020): match, pool, decode. The maps pass between the parts, where they can be replaced."""

from torch import Tensor, nn

from captioning.core.decoding import Rules, State, Step
from captioning.core.vocabulary import Vocabulary
from captioning.models.mvam.config import ChangeConfig
from captioning.models.mvam.decoder import TopDownDecoder
from captioning.models.mvam.matching import Matcher
from captioning.models.mvam.pooling import MeanPooling, WeightedPooling
from captioning.models.mvam.sorting import SortingPooling


class ChangeNetwork(nn.Module):
    def __init__(self, config: ChangeConfig, channels: int, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        self.rules = Rules(config.max_words)
        self.match = Matcher(channels, config)
        self.pool: nn.Module
        if config.pooling == "sorting":
            self.pool = SortingPooling(self.match.width, config.hidden, len(vocabulary), config.dropout)
        else:
            pooling = WeightedPooling if config.pooling == "weighted" else MeanPooling
            self.pool = pooling(self.match.width, config.hidden)
        self.decoder = TopDownDecoder(len(vocabulary), config.hidden, config.dropout)

    def stepper(self, memory: Tensor) -> Step:
        def step(words: Tensor, state: State) -> tuple[Tensor, State]:
            readout, state = self.decoder(memory, words[..., None], state)
            return readout.log_probabilities[:, :, 0], state

        return step
