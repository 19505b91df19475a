"""Run by test_training.py, alone and under torchrun: saves each objective's gradient on one batch."""

import sys
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import save_file

from train.batches import Batches, Corpus
from train.destinations import CheckpointFolder
from train.loop import backward
from train.presets import preset
from train.settings import Options, with_settings
from train.trainer import Trainer

out, gradients = Path(sys.argv[1]), {}
for name in ("tiny-mvam", "tiny-wwt"):
    recipe = with_settings(
        preset(name), ["precision=no", "entropy.epochs=0.2", "reinforce.epochs=0.1", "entropy.validations=1"]
    )
    destination = CheckpointFolder(out / name, "", None, Options())
    trainer = Trainer(recipe, [], out, destination=destination)
    accelerator = trainer.accelerator
    for stage in recipe.stages():
        network = recipe.build(trainer.splits.train, 64, None)
        corpus = Corpus(trainer.splits.train, network.vocabulary, trainer.features, 10)
        torch.manual_seed(0)
        objective = stage.objective(network, corpus)
        # An odd number of examples, so that the processes' shares differ.
        batch = Batches(
            corpus, replace(recipe.entropy, batch=5), 0, accelerator.process_index, accelerator.num_processes
        )(0)
        backward(accelerator.prepare(objective), batch, accelerator)
        gradients |= {
            f"{name} {stage.name}/{key}": p.grad.clone()
            for key, p in objective.named_parameters()
            if p.grad is not None
        }
    trainer.save_and_score(trainer.train(name, recipe), recipe, destination, test=False)  # the whole pipeline runs
if accelerator.is_main_process:
    save_file(gradients, out / "gradients.safetensors")
