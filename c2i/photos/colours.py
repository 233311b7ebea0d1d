"""From a decoded image of any mode, depth and colour profile to 8-bit sRGB."""

import io
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageCms

_MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}  # By the colour space that a profile names.
_CLOSE = 2  # Levels. The many profiles that mean sRGB differ by no more.
_P3_PRIMARIES, _SRGB_LIKE_CURVES = 12, (1, 2, 6, 13)  # The codes of ITU-T H.273.
_P3_TO_SRGB = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]])


class Profile(NamedTuple):
    """How a file's values become sRGB."""

    mode: str  # Of the images that it takes.
    to_srgb: Callable[[Image.Image], Any]


def profile_of(info: Mapping[Any, Any]) -> Profile | None:
    """Return the profile in an image's `info`, or None if its values are to be taken as sRGB."""
    if isinstance(icc := info.get("icc_profile"), bytes):
        return _icc_profile(icc)
    codes = info.get("nclx_profile") or {}  # A HEIC photo may name its colours by numbers.
    is_p3 = codes.get("color_primaries") == _P3_PRIMARIES
    is_display_p3 = is_p3 and codes["transfer_characteristics"] in _SRGB_LIKE_CURVES
    return Profile("RGB", _from_display_p3) if is_display_p3 else None


def as_rgb(image: Image.Image, size: tuple[int, int], profile: Profile | None = None) -> np.ndarray:
    """Return an image at this width and height, as 8-bit RGB with transparency white."""
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(eight_bit(np.asarray(image)))  # Pillow would clip at 255.
    own_mode = image.mode if image.mode in ("CMYK", "LAB") else Image.getmodebase(image.mode)
    if profile and profile.mode != own_mode.replace("P", "RGB"):
        profile = None  # An editor has converted the pixels, and left the profile.
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    mode = profile.mode if profile else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    small = image.resize(size, Image.Resampling.LANCZOS)
    return np.asarray(profile.to_srgb(small) if profile else small)


def eight_bit(values: np.ndarray) -> np.ndarray:
    """Scale pixel values to 8 bits.

    Only 16-bit values have a known range. For others, white is the first of 1, 255 and 65535 that
    fits.
    """
    is_16_bit, is_float = values.dtype.str.endswith("u2"), values.dtype.kind == "f"
    values = np.nan_to_num(values.astype(np.float32), posinf=0).clip(0)
    # Highlights and sharpening overshoot a float image's white.
    bright = np.percentile(values, 99) / 2 if is_float else values.max()
    ranges = [65535] if is_16_bit else [1, 255, 65535]
    white = next((top for top in ranges if bright <= top), values.max())
    return np.rint(values.clip(max=white) * (255 / white)).astype(np.uint8)


@lru_cache(maxsize=16)  # A library has few profiles, and preparing one takes longer than using it.
def _icc_profile(icc: bytes) -> Profile | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(icc))
        mode, srgb = _MODES[source.profile.xcolor_space], ImageCms.createProfile("sRGB")
        shared = ImageCms.Flags.NOCACHE  # Among threads.
        transform = ImageCms.buildTransform(source, srgb, mode, "RGB", flags=shared)
    except (OSError, KeyError, ValueError, ImageCms.PyCMSError):
        return None  # Viewers too pass over a damaged profile.
    colours = np.array([list(product(range(0, 256, 17), repeat=3))], np.uint8)
    chart = Image.fromarray(colours).convert(mode)
    changes = np.asarray(transform.apply(chart), int) - np.asarray(chart.convert("RGB"))
    return Profile(mode, transform.apply) if np.abs(changes).max() > _CLOSE else None


def _from_display_p3(image: Image.Image) -> np.ndarray:
    levels = np.arange(256) / 255  # It has sRGB's curve.
    light = np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92)
    mixed = np.einsum("yxk,ck->yxc", light[np.asarray(image)], _P3_TO_SRGB)
    return np.searchsorted((light[:-1] + light[1:]) / 2, mixed).astype(np.uint8)
