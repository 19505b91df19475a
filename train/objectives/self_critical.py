"""Self-critical training (Eq. 8–11): make sampled captions likelier by how far they beat a baseline."""

import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.core.decoding import policy, previous_words, sample, search
from captioning.core.vocabulary import END, PAD
from captioning.models.wwt.network import Readout
from train.batches import Batch
from train.objectives.base import Terms, deciding, word_losses
from train.objectives.theme_cross_entropy import ThemeEntropy


def self_critical_loss(surprise: Tensor, rewards: Tensor, baseline: Tensor, weight: Tensor, scale: float) -> Tensor:
    """A loss whose gradient is Eq. 11's. `surprise` is −log p of each sample [photos, samples]."""
    return scale * (weight * (rewards - baseline[:, None]) * surprise).mean(-1)


class SelfCritical(ThemeEntropy):
    def forward(self, batch: Batch) -> Terms:
        network, weights, photos = self.network, self.weights, len(batch.indices)
        # Without dropout: the gradient must be that of the model from which the samples are drawn.
        network.dropout.eval()
        memory = self.encode(batch)
        with deciding(network):
            step = network.stepper(memory)
            drawn = sample(step, batch.uniform(1, weights.samples, network.config.max_words + 1), weights.temperature)
            captions = [[word for word in caption if word != PAD] for caption in drawn.flatten(0, 1).tolist()]
            rewards = self._rewards(captions, batch)
            if weights.baseline == "greedy" or weights.samples == 1:
                greedy = search(step, [[]] * photos, 1, network.rules, drawn.device)
                baseline = self._rewards([c.words + [END] * (not c.cut_off) for c in greedy], batch)[:, 0]  # Eq. 10
            else:
                baseline = rewards.mean(-1)

        # The samples and the references share one pass.
        steps = max(drawn.shape[-1], batch.targets.shape[-1])
        drawn, references = (F.pad(words, (0, steps - words.shape[-1]), value=PAD) for words in (drawn, batch.targets))
        readout, _ = network(memory, previous_words(torch.cat([drawn, references], 1)))
        sampled = Readout(*(part[:, : weights.samples] for part in readout))
        surprise = word_losses(policy(sampled.log_probabilities, weights.temperature), drawn).sum(-1)
        weight = self.caption_weights(memory, sampled, drawn != PAD)
        losses = {"reward": self_critical_loss(surprise, rewards, baseline, weight, weights.reinforce)}
        kept = self.reference_losses(
            batch, memory, Readout(*(part[:, weights.samples :] for part in readout)), references
        )
        losses |= {name: loss * (1 if name == "distinctive" else weights.anchor) for name, loss in kept.items()}
        return Terms(losses, {"sampled CIDEr": rewards.mean(-1)})

    def _rewards(self, captions: list[list[int]], batch: Batch) -> Tensor:
        """[photos, captions], from each photo's captions in turn."""
        images = [index for index in batch.indices for _ in range(len(captions) // len(batch.indices))]
        scores = torch.tensor(self.corpus.cider(captions, images), dtype=torch.float32, device=batch.targets.device)
        return scores.view(len(batch.indices), -1)
