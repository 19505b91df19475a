"""A picture that is known by its content, and decoded only when its pixels are needed."""

import hashlib
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from PIL import Image

from captioning.core.images import PictureError, PictureSource, load_image, load_reduced
from captioning.core.recent import Recent

T = TypeVar("T")
R = TypeVar("R")

_KEPT_SIDE = 800  # pixels; as large as a page or a figure shows a picture
_BLOCK_BYTES = 1 << 20


class Picture(ABC):
    name = "picture"
    path: Path | None = None

    @staticmethod
    def of(source: "PictureSource | Picture") -> "Picture":
        if isinstance(source, Picture):
            return source
        if isinstance(source, str | os.PathLike):
            return PictureFile(Path(source))
        return DecodedPicture(load_image(source))

    @abstractmethod
    def key(self) -> str:
        """A checksum of the content."""

    @abstractmethod
    def load(self) -> Image.Image:
        """An upright RGB image that the caller may change."""

    def kept(self) -> "Picture":
        """A stand-in that takes little memory and never shows other pixels, for drawing a map on later."""
        return self

    def reduced(self, reduce: Callable[[Image.Image], T]) -> T:
        """What `reduce` keeps of the image. Unlike `load`, this never has two very large files in memory at once."""
        return reduce(self.load())

    def preview(self, side: int) -> Image.Image:
        def shrunk(image: Image.Image) -> Image.Image:
            image.thumbnail((side, side))
            return image

        return self.reduced(shrunk)


class PictureFile(Picture):
    """With an `expected` key, it refuses to show a file that has been replaced."""

    path: Path

    def __init__(self, path: Path, expected: str | None = None) -> None:
        self.path = path
        self.name = path.name
        self._expected = expected
        self._key = ""

    def key(self) -> str:
        if not self._key:
            self._key = self._checked_key()
        return self._key

    def load(self) -> Image.Image:
        return self.reduced(lambda image: image)

    def reduced(self, reduce: Callable[[Image.Image], T]) -> T:
        if self._expected:
            self._checked_key()
        return load_reduced(self.path, reduce)

    def kept(self) -> Picture:
        return PictureFile(self.path.absolute(), self.key())

    def _checked_key(self) -> str:
        try:
            key = content_key(self.path)
        except OSError:
            load_image(self.path)  # raises the message that names the cause
            raise
        if self._expected and key != self._expected:
            raise PictureError(f"{self.path}: the file has changed since it was explained, so its maps would not fit.")
        return key


class CompressedPicture(Picture):
    """The bytes of a picture's file, held in memory."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    def key(self) -> str:
        return hashlib.sha256(self._content).hexdigest()

    def load(self) -> Image.Image:
        return load_image(Image.open(io.BytesIO(self._content)))


_compressed: Recent[Picture] = Recent(16)  # so that a what-if does not compress its picture again


class DecodedPicture(Picture):
    def __init__(self, image: Image.Image) -> None:
        self._image = image
        self._key = ""

    def key(self) -> str:
        if not self._key:
            digest = hashlib.sha256(repr(self._image.size).encode())
            digest.update(self._image.tobytes())
            self._key = digest.hexdigest()
        return self._key

    def load(self) -> Image.Image:
        return self._image.copy()

    def kept(self) -> Picture:
        if known := _compressed.get(self.key()):
            return known
        small = self._image if max(self._image.size) <= _KEPT_SIDE else self.preview(_KEPT_SIDE)
        buffer = io.BytesIO()
        small.save(buffer, "JPEG", quality=95, subsampling=0)
        return _compressed.put(self.key(), CompressedPicture(buffer.getvalue()))


def content_key(path: Path) -> str:
    digest = hashlib.blake2b(digest_size=16)
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def each_or_its_error(work: Callable[[list[T]], Iterable[R]], items: list[T]) -> list[R | PictureError]:
    """`work` on a batch, where one bad picture does not cost the others their results. Other errors are raised."""
    try:
        return list(work(items))
    except PictureError as error:
        if len(items) == 1:
            return [error]
    return [each_or_its_error(work, [item])[0] for item in items]
