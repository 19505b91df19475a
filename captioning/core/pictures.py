"""Pictures: known by their content, and decoded only when needed, always to what a viewer would show."""

import hashlib
import io
import os
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pillow_heif
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin, UnidentifiedImageError

from captioning.core.errors import InputError
from captioning.core.limits import MAX_PIXELS

T = TypeVar("T")
R = TypeVar("R")

_KEPT_SIDE = 800  # pixels; as large as a page or a figure shows a picture
_COMPRESSED_PICTURES = 16  # are remembered, so that a what-if does not compress its picture again
_BLOCK_BYTES = 1 << 20

PictureSource = str | os.PathLike[str] | Image.Image | NDArray[Any]

# Listed, because Pillow would also hand PostScript to an external program.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "HEIF", "AVIF", "JPEG2000", "PPM", "ICO")
_CHANNEL_COUNTS = (1, 3, 4)  # grey, RGB and RGBA
_FLOAT_OVERSHOOT = 0.5  # resampled float pictures stray this far past 0 and 1
_LARGE_PIXELS = 30_000_000  # decoding takes up to 12 bytes a pixel, so such pictures take turns
_HUGE_PIXELS = 60_000_000  # above this, sparing a second copy is worth the time that strips take
_decoding_a_large_one = threading.Lock()

pillow_heif.register_heif_opener()
# Editors leave megabytes of history in one chunk of a PNG. Pillow's limit on all chunks together still holds.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY

_STRIP_ROWS = 256  # of the upright picture
# EXIF's orientations, by where the upright picture's top rows lie in the stored one.
_FROM_COLUMNS = (5, 6, 7, 8)
_FROM_THE_FAR_END = (3, 4, 7, 8)


class PictureError(InputError):
    """One file is at fault, so work on the others can go on."""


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
        """A copy that takes little memory and never shows other pixels, for drawing a map on later."""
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

    @cached(LRUCache(_COMPRESSED_PICTURES), key=lambda self: self.key(), lock=threading.Lock())
    def kept(self) -> Picture:
        small = self._image if max(self._image.size) <= _KEPT_SIDE else self.preview(_KEPT_SIDE)
        buffer = io.BytesIO()
        small.save(buffer, "JPEG", quality=95, subsampling=0)
        return CompressedPicture(buffer.getvalue())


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


# Decoding


def load_image(path: PictureSource) -> Image.Image:
    """Return the picture as upright 8-bit RGB on white; of an animation, the first frame.

    `path` may also be a PIL image or a NumPy array. Raises `InputError`, naming the file and the cause, when it
    cannot be read.
    """
    return load_reduced(path, lambda image: image)


def load_reduced(path: PictureSource, reduce: Callable[[Image.Image], T]) -> T:
    """What `reduce` keeps of the picture. A large one is gone again before the next large one is decoded."""
    if isinstance(path, Image.Image):
        return _decode(path, "The picture", reduce)
    if isinstance(path, np.ndarray):
        return _decode(_from_array(path), "The array", reduce)
    if not isinstance(path, str | os.PathLike):
        raise PictureError(f"A picture is a path, a PIL image or a NumPy array, not a {type(path).__name__}.")
    file = Path(path)
    try:
        if file.is_file() and file.stat().st_size == 0:
            raise PictureError(f"{file.name}: the file is empty.")
        with Image.open(file, formats=_readable_formats()) as opened:
            return _decode(opened, file.name, reduce, then_close=True)
    except InputError:
        raise
    except FileNotFoundError:
        raise PictureError(f"{file}: no such file.") from None
    except (IsADirectoryError, PermissionError) as error:
        raise PictureError(f"{file}: {error.strerror}.") from None
    except Image.DecompressionBombError:
        raise PictureError(f"{file.name}: more than the limit of {MAX_PIXELS // 10**6} megapixels.") from None
    except UnidentifiedImageError:
        raise PictureError(f"{file.name}: not a picture that can be read. {_why_unreadable(file)}") from None
    except Exception as error:  # each format's header parser fails in its own way
        raise _damaged(file.name, error) from error


def _readable_formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def _why_unreadable(file: Path) -> str:
    if Image.registered_extensions().get(file.suffix.lower()) in _FORMATS:
        return "It is damaged, or is not what its name says."
    return "Use JPEG, PNG, WebP, HEIC, AVIF, TIFF, GIF or BMP."


def _damaged(name: str, error: Exception) -> PictureError:
    return PictureError(f"{name}: the file is truncated or damaged ({error}).")


def _check_pixels(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise PictureError(f"{name}: {width}×{height} is more than the limit of {MAX_PIXELS // 10**6} megapixels.")
    if width * height == 0:
        raise PictureError(f"{name}: it has no pixels.")


def _decode(image: Image.Image, name: str, reduce: Callable[[Image.Image], T], *, then_close: bool = False) -> T:
    width, height = image.size
    _check_pixels(width, height, name)
    with _decoding_a_large_one if width * height > _LARGE_PIXELS else nullcontext():
        try:
            with closing(image) if then_close else nullcontext():  # frees its pixels
                picture = _upright_rgb(image, name, may_close=then_close)
            kept = reduce(picture)
            del picture  # before the next one's turn
            return kept
        except MemoryError:
            pass  # raised below: from here, the traceback would keep the half-made copies alive
    raise PictureError(f"{name}: there is not enough free memory for its {width}×{height} pixels. Use a smaller copy.")


def _upright_rgb(image: Image.Image, name: str, *, may_close: bool) -> Image.Image:
    try:
        image.load()
    except MemoryError:
        raise
    except Exception as error:  # each decoder fails in its own way
        raise _damaged(name, error) from error
    orientation = _orientation(image)
    if may_close and image.width * image.height > _HUGE_PIXELS and not _is_deep_grey(image):
        return _upright_in_strips(image, orientation)
    return _turned(_to_rgb(image), orientation)


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # viewers ignore damaged metadata
        return 1


def _turned(picture: Image.Image, orientation: int) -> Image.Image:
    picture.info = {}  # Pillow would write the other metadata anew, and fail where it is damaged
    picture.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(picture, in_place=True)
    return picture


def _is_deep_grey(image: Image.Image) -> bool:
    """Its white depends on its brightest pixel, so it can only be converted whole."""
    return image.mode == "F" or image.mode.startswith("I")


def _to_rgb(image: Image.Image) -> Image.Image:
    """Always a new image, so that the caller's is never changed."""
    if _is_deep_grey(image):
        grey = _to_bytes(np.asarray(image), may_be_shares=image.mode == "F")
        return Image.fromarray(grey).convert("RGB")
    if image.mode == "LAB":
        to_srgb = ImageCms.buildTransform(ImageCms.createProfile("LAB"), ImageCms.createProfile("sRGB"), "LAB", "RGB")
        return to_srgb.apply(image)
    profile = image.info.get("icc_profile")
    is_own = image.has_transparency_data
    if is_own:
        image = _on_white(image)
    if profile and image.mode in ("RGB", "CMYK"):
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if "sRGB" not in (source.profile.profile_description or ""):
                return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), image.mode, "RGB").apply(image)
        except (OSError, TypeError, ValueError, ImageCms.PyCMSError):
            pass  # viewers ignore a damaged profile
    return image if is_own else image.convert("RGB")


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode != "RGBA":
        image = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(image, mask=image)
    return white


def _from_array(array: NDArray[Any]) -> Image.Image:
    """[height, width], with or without an axis of grey, RGB or RGBA channels after or before them."""
    shape = array.shape
    if array.ndim == 3 and shape[0] in _CHANNEL_COUNTS and shape[2] not in _CHANNEL_COUNTS:
        array = np.moveaxis(array, 0, -1)
    has_channels = array.ndim == 3 and array.shape[2] in _CHANNEL_COUNTS
    if not (array.ndim == 2 or has_channels) or array.dtype.kind not in "biuf" or not array.size:
        raise PictureError(
            f"An array of shape {shape} and type {array.dtype} is not a picture. Give numbers as [height, width, 3]."
        )
    _check_pixels(array.shape[1], array.shape[0], "The array")
    if has_channels and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype == np.uint8:
        return Image.fromarray(array)
    if array.min() < -_FLOAT_OVERSHOOT:
        raise PictureError("The array has negative values, as after normalising. Give values from 0 to 1, or to 255.")
    return Image.fromarray(_to_bytes(array, may_be_shares=array.dtype.kind in "bf"))


def _to_bytes(pixels: NDArray[Any], *, may_be_shares: bool) -> NDArray[np.uint8]:
    """Files and arrays rarely say how many bits they use, so white is the smallest usual range that holds the data."""
    values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    brightest = float(values.max())
    whites = [2.0**bits - 1 for bits in (8, 10, 12, 14, 16)]
    slack = 1.0
    if may_be_shares:
        whites.insert(0, 1.0)
        slack += _FLOAT_OVERSHOOT
    values *= 255 / next((white for white in whites if brightest <= white * slack), brightest)
    return values.round(out=values).clip(0, 255, out=values).astype(np.uint8)


def _upright_in_strips(image: Image.Image, orientation: int) -> Image.Image:
    """So that a huge picture never stands in memory twice. The strips wait in a file while `image` is closed."""
    width, height = image.size
    if orientation in _FROM_COLUMNS:
        size = (height, width)
        boxes = [(left, 0, min(left + _STRIP_ROWS, width), height) for left in range(0, width, _STRIP_ROWS)]
    else:
        size = (width, height)
        boxes = [(0, top, width, min(top + _STRIP_ROWS, height)) for top in range(0, height, _STRIP_ROWS)]

    with tempfile.TemporaryFile() as waiting:
        for box in reversed(boxes) if orientation in _FROM_THE_FAR_END else boxes:
            strip = _turned(_to_rgb(image.crop(box)), orientation)
            waiting.write(strip.tobytes())
        image.close()
        waiting.seek(0)
        return _from_strips(waiting.read, size)


def _from_strips(read: Callable[[int], bytes], size: tuple[int, int]) -> Image.Image:
    width, height = size
    picture = Image.new("RGB", size)
    for top in range(0, height, _STRIP_ROWS):
        rows = min(_STRIP_ROWS, height - top)
        picture.paste(Image.frombytes("RGB", (width, rows), read(3 * width * rows)), (0, top))
    return picture
