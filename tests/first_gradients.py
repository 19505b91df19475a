"""Run by test_training.py, alone and under torchrun: saves each objective's gradient on one batch."""

import sys
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import save_file

from train.batches import Batches, Corpus
from train.loop import backward
from train.networks import build_network
from train.objectives.change_cross_entropy import ChangeEntropy
from train.objectives.detection import Detection
from train.objectives.raf import Raf
from train.objectives.self_critical import SelfCritical
from train.objectives.theme_cross_entropy import ThemeEntropy
from train.pipeline import Workshop
from train.presets import preset
from train.settings import with_settings

out, gradients = Path(sys.argv[1]), {}
for name, kinds in (("tiny-mvam", [ChangeEntropy, Raf]), ("tiny-wwt", [Detection, ThemeEntropy, SelfCritical])):
    recipe = with_settings(
        preset(name), ["precision=no", "entropy.epochs=0.2", "reinforce.epochs=0.1", "entropy.validations=1"]
    )
    workshop = Workshop(recipe, [], out)
    accelerator = workshop.accelerator
    for kind in kinds:
        network = build_network(recipe, workshop.splits.train, 64, None)
        corpus = Corpus(workshop.splits.train, network.vocabulary, workshop.features, 10)
        torch.manual_seed(0)
        objective = kind(network, corpus, recipe.change_loss if name == "tiny-mvam" else recipe.theme_loss)
        # An odd number of examples, so that the processes' shares differ.
        batch = Batches(
            corpus, replace(recipe.entropy, batch=5), 0, accelerator.process_index, accelerator.num_processes
        )(0)
        backward(accelerator.prepare(objective), batch, accelerator)
        gradients |= {
            f"{kind.__name__}/{key}": p.grad.clone() for key, p in objective.named_parameters() if p.grad is not None
        }
    workshop.publish(workshop.train(name, recipe), "", test=False)  # and the whole pipeline runs
if accelerator.is_main_process:
    save_file(gradients, out / "gradients.safetensors")
