"""Builds a recipe's network, new or from a checkpoint, and packs one into a checkpoint."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import torch

from captioning.backbones.features import Reduction
from captioning.core.checkpoints import Checkpoint, Record
from captioning.core.errors import InputError
from captioning.core.tokens import tokenize
from captioning.core.vocabulary import SPECIAL, Vocabulary
from captioning.datasets.example import Example
from captioning.models.mvam.config import ChangeConfig
from captioning.models.mvam.network import ChangeNetwork
from captioning.models.wwt.config import ThemeConfig
from captioning.models.wwt.network import ThemeNetwork
from captioning.models.wwt.themes import choose_themes
from train.settings import Recipe

Network = ChangeNetwork | ThemeNetwork


def shaped_like(recipe: Recipe, start: Checkpoint) -> Recipe:
    """A fine-tuned model keeps the backbone and the shape that it had, and its detector is not disturbed."""
    record = start.record
    if record.model != recipe.model:
        raise InputError(f"{start.name} is a {record.model} checkpoint, but the preset trains {recipe.model}.")
    recipe = replace(recipe, data=replace(recipe.data, backbone=record.backbone))
    if record.model == "mvam":
        return replace(recipe, change=ChangeConfig(**record.config))
    return replace(recipe, theme=ThemeConfig(**record.config), detector=replace(recipe.detector, epochs=0))


def build_network(recipe: Recipe, examples: Sequence[Example], channels: int, start: Checkpoint | None) -> Network:
    vocabulary = Vocabulary(start.record.vocabulary if start else SPECIAL)
    vocabulary = vocabulary.extended((tokenize(c) for e in examples for c in e.captions), recipe.data.min_count)
    if len(vocabulary) < len(SPECIAL) + 2:
        raise InputError(f"Hardly a word occurs {recipe.data.min_count} times. Try --set data.min_count=1.")
    torch.manual_seed(recipe.seed)
    network: Network
    if recipe.model == "mvam":
        network = ChangeNetwork(recipe.change, channels, vocabulary)
    else:
        photos = ([tokenize(caption) for caption in example.captions] for example in examples)
        known = {name: tuple(words) for name, words in start.record.themes.items()} if start else None
        themes = known or choose_themes(photos, vocabulary.words, recipe.theme.themes)
        if not themes:
            raise InputError("The captions hold no content words to make themes of.")
        network = ThemeNetwork(recipe.theme, channels, vocabulary, themes)
    if start:
        weights = network.state_dict()
        for name, old in start.part("network").items():
            # New words are rows after the old ones, and keep their fresh values.
            (weights[name][: len(old)] if old.ndim else weights[name]).copy_(old)
    return network


def packed(name: str, recipe: Recipe, network: Network, reduction: Reduction | None) -> Checkpoint:
    """In half precision, so that what is validated is what would be saved."""
    parts = {"network": network, **({"reduction": reduction} if reduction else {})}
    tensors = {
        f"{part}.{key}": t.half().cpu() for part, module in parts.items() for key, t in module.state_dict().items()
    }
    themes = (
        {theme: list(words) for theme, words in network.themes.items()} if isinstance(network, ThemeNetwork) else {}
    )
    record = Record(recipe.model, asdict(network.config), recipe.data.backbone, list(network.vocabulary.words), themes)
    return Checkpoint(name, record, tensors)
