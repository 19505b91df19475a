"""Pictures and phrases in SigLIP's space, for finding groups of like pictures and naming them.

Each vector is made once, and kept in the cache under its picture's checksum.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np
import torch.nn.functional as F
from more_itertools import chunked
from tqdm import tqdm

from captioning.core.checkpoints import load_checkpoint
from captioning.core.devices import fastest_device
from captioning.core.errors import InputError
from captioning.core.events import Progress
from captioning.core.grid import Array
from captioning.core.pictures import Picture, PictureError, each_or_its_error
from captioning.core.shipped import FOR_PHOTOS
from captioning.core.storage import cache_folder
from captioning.models.backbones import CELLS
from captioning.models.backbones.backbone import shared_backbone, squash
from captioning.models.backbones.phrases import phrase_vector
from captioning.models.backbones.specs import SIGLIP_WITH_TOKENIZER

_FILE = "embeddings-v1.sqlite"
_BATCH = 8
_KEYS_AT_ONCE = 500  # SQLite limits a statement's values
# What no noun for a thing would name.
_SETTINGS = """night, sunset, snow, rain, fog, indoors, outdoors, under water, a crowd, a close-up, an aerial view,
    black and white, a dark photo, a blurry photo, an old photo, a drawing, a screenshot, a page of text, a collage,
    sports, a street, a landscape, a meal, a party, a portrait"""


class Names(NamedTuple):
    words: list[str]
    vectors: Array  # [words, channels]
    priors: Array  # logits; lower for a word that is seldom meant literally


def is_downloaded() -> bool:
    return SIGLIP_WITH_TOKENIZER.is_cached()


def stored_vectors(keys: Iterable[str]) -> dict[str, Array]:
    """For those keys that have one."""
    vectors: dict[str, Array] = {}
    with _opened() as db:
        for some in chunked(keys, _KEYS_AT_ONCE):
            rows = db.execute(f"SELECT * FROM vectors WHERE key IN ({', '.join('?' * len(some))})", some)
            vectors |= {key: np.frombuffer(vector, np.float16).astype(np.float32) for key, vector in rows}
    return vectors


def embed(pictures: Mapping[str, Picture], progress: Progress, *, shows_bar: bool = False) -> list[str]:
    """Stores their vectors as it goes. Returns the keys of those that cannot be read."""
    unread = []
    shown = tqdm(pictures, "Embedding", unit="picture", delay=2, disable=not shows_bar)
    for number, keys in enumerate(chunked(shown, _BATCH)):
        progress.reach(number * _BATCH, len(pictures))
        progress.stop_if_asked()
        found = dict(zip(keys, each_or_its_error(_of_pictures, [pictures[key] for key in keys]), strict=True))
        unread += [key for key, vector in found.items() if isinstance(vector, PictureError)]
        _store({key: vector for key, vector in found.items() if not isinstance(vector, PictureError)})
    return unread


@cache
def names() -> Names:
    """WWT's open nouns, whose vectors its checkpoint holds, and some settings."""
    checkpoint = load_checkpoint(FOR_PHOTOS[0])
    nouns = checkpoint.part("nouns")
    settings = [" ".join(setting.split()) for setting in _SETTINGS.split(",")]
    phrases = [f"a photo: {setting}" for setting in settings]
    stored = stored_vectors(phrases)
    _store({phrase: phrase_vector(phrase).numpy() for phrase in phrases if phrase not in stored})
    stored = stored_vectors(phrases)
    priors = nouns["priors"].numpy()
    return Names(
        [*(noun.name for noun in checkpoint.metadata.nouns), *settings],
        np.vstack([nouns["vectors"].numpy(), *(stored[phrase] for phrase in phrases)]),
        np.pad(priors, (0, len(settings)), constant_values=priors.max()),
    )


def _of_pictures(pictures: Sequence[Picture]) -> list[Array]:
    siglip = shared_backbone("siglip-base", fastest_device())
    squares = [picture.reduced(lambda image: squash(image, siglip.spec.side)) for picture in pictures]
    return list(F.normalize(siglip(squares)[:, CELLS], dim=-1).cpu().numpy())


def _store(vectors: Mapping[str, Array]) -> None:
    with _opened() as db, db:
        rows = [(key, vector.astype(np.float16).tobytes()) for key, vector in vectors.items()]
        db.executemany("REPLACE INTO vectors VALUES (?, ?)", rows)


@contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    path = cache_folder() / _FILE
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)")
            yield db
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: this cache cannot be used ({error}). Delete it, and it is made again.") from None
