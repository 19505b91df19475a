"""What SigLIP's text tower makes of phrases and words."""

import hashlib
from collections.abc import Sequence

import torch
from more_itertools import chunked
from safetensors.torch import load_file, save
from torch import Tensor
from tqdm import tqdm

from captioning.core.devices import has_fast_bfloat16
from captioning.core.storage import replacing
from captioning.models.backbones.feature_cache import features_folder
from captioning.models.backbones.siglip import SigLipText
from captioning.models.backbones.specs import SIGLIP_WITH_TOKENIZER
from captioning.models.backbones.weights import intact_files

_PHRASES_IN_A_BATCH = 24


@torch.no_grad()
def text_vectors(phrases: Sequence[str], words: Sequence[str] = ()) -> dict[str, Tensor]:
    """Under "phrases" and "words". Kept on disk, so that a resumed run gets the same numbers."""
    digest = hashlib.blake2b(repr((phrases, words)).encode(), digest_size=6).hexdigest()
    file = features_folder("siglip-base") / f"text-{digest}.safetensors"
    if not file.is_file():
        with torch.random.fork_rng(devices=[]):  # building draws random numbers
            tower = SigLipText(intact_files(SIGLIP_WITH_TOKENIZER))
        vectors = {"words": tower.word_vectors(words)} if words else {}
        if has_fast_bfloat16(torch.device("cpu")):
            tower.bfloat16()
        batches = tqdm(list(chunked(phrases, _PHRASES_IN_A_BATCH)), "Phrases", unit="batch", delay=5)
        vectors["phrases"] = torch.cat([tower(batch) for batch in batches])
        with replacing(file) as scratch:
            scratch.write_bytes(save(vectors))
    return load_file(file)
