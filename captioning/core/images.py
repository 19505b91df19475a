"""The one picture decoder: app, command line and training all see what a viewer would show."""

import io
import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from captioning.core.errors import InputError
from captioning.core.limits import MAX_PIXELS

PictureSource = str | os.PathLike[str] | Image.Image
T = TypeVar("T")
R = TypeVar("R")

# Listed, because Pillow would also hand PostScript to an external program.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "HEIF", "AVIF", "JPEG2000", "PPM", "ICO")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()


class PictureError(InputError):
    """One file is at fault, so work on the others can go on."""


def each_or_its_error(work: Callable[[list[T]], Iterable[R]], items: list[T]) -> list[R | PictureError]:
    """`work` on a batch, where one bad picture does not cost the others their results. Other errors are raised."""
    try:
        return list(work(items))
    except PictureError as error:
        return [error] if len(items) == 1 else [each_or_its_error(work, [item])[0] for item in items]


def load_image(path: PictureSource) -> Image.Image:
    """Return the picture as upright 8-bit RGB on white; of an animation, the first frame.

    Raises `InputError`, naming the file and the cause, when it cannot be read.
    """
    if isinstance(path, Image.Image):
        return _decode(path, "The picture")
    file = Path(path)
    try:
        if file.is_file() and file.stat().st_size == 0:
            raise PictureError(f"{file.name}: the file is empty.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about size or metadata, both of which we judge ourselves
            with Image.open(file, formats=_readable_formats()) as opened:
                return _decode(opened, file.name)
    except InputError:
        raise
    except FileNotFoundError:
        raise PictureError(f"{file}: no such file.") from None
    except (IsADirectoryError, PermissionError) as error:
        raise PictureError(f"{file}: {error.strerror}.") from None
    except Image.DecompressionBombError:
        raise PictureError(f"{file.name}: more than the limit of {MAX_PIXELS // 10**6} megapixels.") from None
    except UnidentifiedImageError:
        raise PictureError(
            f"{file.name}: not a picture that can be read. Use JPEG, PNG, WebP, HEIC, AVIF, TIFF, GIF or BMP."
        ) from None
    except Exception as error:  # each format's header parser fails in its own way
        raise _damaged(file.name, error) from error


def _readable_formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def _damaged(name: str, error: Exception) -> PictureError:
    return PictureError(f"{name}: the file is truncated or damaged ({error}).")


def _decode(image: Image.Image, name: str) -> Image.Image:
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise PictureError(f"{name}: {width}×{height} is more than the limit of {MAX_PIXELS // 10**6} megapixels.")
    if width * height == 0:
        raise PictureError(f"{name}: it has no pixels.")
    try:
        image.load()
    except Exception as error:  # so does each decoder
        raise _damaged(name, error) from error
    turn = _orientation(image)
    picture = _to_rgb(image)
    picture.info = {}  # or the orientation would be applied again on a second pass
    return picture if turn is None else picture.transpose(turn)


def _orientation(image: Image.Image) -> Image.Transpose | None:
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # viewers ignore damaged metadata
        return None


def _to_rgb(image: Image.Image) -> Image.Image:
    """Always a new image, so that the caller's is never changed."""
    if image.mode == "F" or image.mode.startswith("I"):
        return _deep_grey_to_bytes(image).convert("RGB")
    if image.mode == "LAB":
        to_srgb = ImageCms.buildTransform(ImageCms.createProfile("LAB"), ImageCms.createProfile("sRGB"), "LAB", "RGB")
        return to_srgb.apply(image)
    profile = image.info.get("icc_profile")
    if image.has_transparency_data:
        rgba = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        image = Image.new("RGB", rgba.size, "white")
        image.paste(rgba, mask=rgba)
    if profile and image.mode in ("RGB", "CMYK"):
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if "sRGB" not in (source.profile.profile_description or ""):
                return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), image.mode, "RGB").apply(image)
        except (OSError, TypeError, ValueError, ImageCms.PyCMSError):
            pass  # viewers ignore a damaged profile
    return image.convert("RGB")


def _deep_grey_to_bytes(image: Image.Image) -> Image.Image:
    """Files rarely say how many bits they use, so white is the smallest usual range that holds the data."""
    values = np.nan_to_num(np.array(image, dtype=np.float32), copy=False, posinf=0, neginf=0)
    brightest = float(values.max())
    ranges = [1.0] if image.mode == "F" else []
    ranges += [2.0**bits - 1 for bits in (8, 10, 12, 14, 16)]
    # Resampled float pictures overshoot 1 a little.
    slack = 1.5 if image.mode == "F" else 1.0
    values *= 255 / next((white for white in ranges if brightest <= white * slack), brightest)
    return Image.fromarray(values.round(out=values).clip(0, 255, out=values).astype(np.uint8))
