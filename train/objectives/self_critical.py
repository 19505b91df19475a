"""Self-critical training: make sampled captions likelier by how far they beat a baseline."""

import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.core.decoding import negative_log_likelihood, policy, previous_words, sample, search
from captioning.core.transfer import sent
from captioning.core.vocabulary import END, PAD
from captioning.models.wwt import paper
from captioning.models.wwt.base import Readout
from train.batches import Batch
from train.objectives.base import Terms, deciding
from train.objectives.theme_cross_entropy import ThemeCrossEntropy


class SelfCritical(ThemeCrossEntropy):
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
                written = [caption.words if caption.cut_off else [*caption.words, END] for caption in greedy]
                baseline = self._rewards(written, batch)[:, 0]  # Eq. 10's r(Ŵ)
            else:
                baseline = rewards.mean(-1)  # replaces Eq. 10's r(Ŵ)

        # The samples and the references share one pass.
        steps = max(drawn.shape[-1], batch.targets.shape[-1])
        drawn, references = (F.pad(words, (0, steps - words.shape[-1]), value=PAD) for words in (drawn, batch.targets))
        readout, _ = network(memory, previous_words(torch.cat([drawn, references], 1)))
        sampled = Readout(*(part[:, : weights.samples] for part in readout))
        of_samples = negative_log_likelihood(policy(sampled.log_probabilities, weights.temperature), drawn).sum(-1)
        weight = self.caption_weights(memory, sampled, drawn != PAD)
        losses = {"reward": paper.self_critical_loss(of_samples, rewards, baseline, weight, weights.reinforce)}
        of_references = Readout(*(part[:, weights.samples :] for part in readout))
        kept = self.reference_losses(batch, memory, of_references, references)
        losses |= {name: loss * (1 if name == "distinctive" else weights.anchor) for name, loss in kept.items()}
        return Terms(losses, {"sampled CIDEr": rewards.mean(-1)})

    def _rewards(self, captions: list[list[int]], batch: Batch) -> Tensor:
        """[photos, captions], from each photo's captions in turn."""
        images = [index for index in batch.indices for _ in range(len(captions) // len(batch.indices))]
        scores = sent(self.corpus.cider(captions, images), batch.targets.device, torch.float32)
        return scores.view(len(batch.indices), -1)
