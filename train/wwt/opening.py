"""Turns a trained "wwt-grounded" into "wwt-open". No weight is trained: it gains nouns, their priors, and a grammar."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import pairwise
from zlib import crc32

import torch
from more_itertools import chunked
from torch import Tensor

from captioning.core.checkpoints import Checkpoint
from captioning.core.example import Example
from captioning.core.tokens import Vocabulary, tokenize
from captioning.data.instances import COCO_CLASSES
from captioning.models.backbones import CELLS
from captioning.models.out_of_distribution import STORED_AS, OutOfDistribution
from captioning.models.wwt.grammar import is_a_noun
from captioning.models.wwt.network import WwtConfig
from captioning.models.wwt.nouns import VAGUE, OpenNouns
from train.features import Features
from train.wwt.grammar import find_patterns
from train.wwt.nouns import choose_nouns, literal_share

_FAMILIAR = 0.9  # the share of held-out photos that count as like the training photos
_FEWEST_HELD_OUT = 200


@torch.no_grad()
def opened(
    core: Checkpoint,
    config: WwtConfig,
    train: Sequence[Example],
    val: Sequence[Example],
    start: Checkpoint | None,
    features: Features,
) -> Checkpoint:
    """A model that started from an open one keeps its nouns and its patterns, and adds to what is familiar."""
    metadata = core.metadata
    vocabulary = Vocabulary(metadata.vocabulary)
    concept_of = {word: number for number, words in enumerate(metadata.themes.values()) for word in words}
    captions = [caption for example in train for caption in example.captions]
    patterns = find_patterns(captions, vocabulary, start.metadata.patterns if start else None)
    if start and start.metadata.nouns and start.metadata.config["open_nouns"] == config.open_nouns:
        nouns = OpenNouns(start.metadata.nouns, vocabulary, concept_of)
        nouns.load_state_dict(start.part("nouns"))
        unseen = [] if _has_seen(start, core) else train
    else:
        classes = zip(vocabulary.words, patterns.classes, strict=True)
        other_words = {word for word, kind in classes if word in concept_of and not is_a_noun(kind)}
        chosen, vectors = choose_nouns(config.open_nouns, concept_of, other_words - {*COCO_CLASSES})
        nouns = OpenNouns(chosen, vocabulary, concept_of)
        nouns.vectors.copy_(vectors)
        nouns.priors.copy_(_LITERAL_POWER * torch.tensor([literal_share(noun.name) for noun in chosen]).log())
        unseen = train
    mark_down_false_winners(nouns, unseen, features)

    guard = OutOfDistribution(core.part(STORED_AS))
    held_out = val if len(val) >= _FEWEST_HELD_OUT else [*train, *val]
    unfamiliarities = guard.unfamiliarities(_summaries(held_out, features))
    nouns.familiar.clamp_(min=unfamiliarities.quantile(_FAMILIAR))

    metadata = replace(metadata, config=asdict(config), nouns=list(nouns.nouns), patterns=patterns)
    tensors = {name: tensor.half() for name, tensor in nouns.state_dict(prefix="nouns.").items()}
    return replace(core, metadata=metadata, tensors=core.tensors | tensors)


def _has_seen(start: Checkpoint, trained: Checkpoint) -> bool:
    return trained.metadata.trained_on <= start.metadata.trained_on


def _summaries(examples: Sequence[Example], features: Features) -> Tensor:
    paths = (example.pictures[0] for example in examples)
    return torch.cat([features.read(some)[:, CELLS].float().cpu() for some in chunked(paths, 128)])


# ── Priors ────────────────────────────────────────────────────────────────────────────────────────────────────────────
# Some phrases fit many photos a little: SigLIP finds a "stumbling block" wherever someone jumps. So a noun is marked
# down by how seldom the captions bear it out in the training photos that it wins. One that wins none is left alone.

_LITERAL_POWER = 0.5  # a noun starts with the share of its uses that name a thing, to this power
_ROUNDS = 3  # as one noun is marked down, the next one wins its photos
_BENEFIT_OF_THE_DOUBT = 0.3  # photos that each noun is taken to have won rightly
_MOST_PHOTOS = 3000


def mark_down_false_winners(nouns: OpenNouns, examples: Sequence[Example], features: Features) -> None:
    if not examples:
        return
    drawn = sorted(examples, key=lambda example: crc32(example.id.encode()))[:_MOST_PHOTOS]  # from every data set
    summaries = _summaries(drawn, features)
    is_borne_out = torch.stack([_borne_out(nouns, example.captions) for example in drawn])
    for _ in range(_ROUNDS):
        chances = nouns.chances(summaries)
        won, won_rightly = chances.sum(0), (chances * is_borne_out).sum(0)
        nouns.priors += ((won_rightly + _BENEFIT_OF_THE_DOUBT) / (won + _BENEFIT_OF_THE_DOUBT)).log()


def _borne_out(nouns: OpenNouns, captions: Sequence[str]) -> Tensor:
    """The nouns that the captions name, and those that are broader or narrower than one of these."""
    entries = {entry for words in map(tokenize, captions) for entry in (*words, *map(" ".join, pairwise(words)))}
    named = torch.tensor([nouns.row_of[entry] for entry in entries if entry in nouns.row_of], dtype=torch.long)
    named = named[nouns.information[named] > VAGUE]
    is_narrower = torch.isin(nouns.lineages, named).any(1)
    return is_narrower | torch.isin(torch.arange(len(nouns.nouns)), nouns.lineages[named])
