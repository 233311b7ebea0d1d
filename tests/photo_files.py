"""Writers of photos as phones and cameras make them."""

import io
import struct

import numpy as np
import tifffile
from PIL import Image, ImageCms

_P3_PRIMARIES = {  # Display P3's, adapted to D50.
    b"rXYZ": (0.51512, 0.24120, -0.00105),
    b"gXYZ": (0.29198, 0.69225, 0.04189),
    b"bXYZ": (0.15710, 0.06657, 0.78407),
}
_SRGB_FROM_XYZ = 32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570  # Ten-thousandths.


def srgb_profile():
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def p3_profile():
    profile = bytearray(srgb_profile())
    for tag, primary in _P3_PRIMARIES.items():
        (start,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(65536 * v) for v in primary))
    return bytes(profile)


def write_dng(path, pixels, *, preview=None, orientation=1, taken=None, xmp=None):
    """A raw file whose sensor saw these sRGB pixels through a Bayer filter."""
    light = np.rint(60000 * (np.asarray(pixels) / 255) ** 2.2).astype("u2")
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    camera = [
        (271, "s", 0, "Test"),
        (272, "s", 0, "Camera"),
        (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)),  # DNGVersion
        (50721, "2i", 9, [n for own in _SRGB_FROM_XYZ for n in (own, 10000)]),  # ColorMatrix1
        (50728, "2I", 3, (1,) * 6),  # AsShotNeutral
        *([(36867, "s", 0, taken)] if taken else []),
        *([(700, "B", len(xmp), xmp)] if xmp else []),
    ]
    bayer = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    path.parent.mkdir(parents=True, exist_ok=True)
    with tifffile.TiffWriter(path) as file:
        first = np.zeros((8, 8, 3), "u1") if preview is None else preview
        file.write(first, photometric="rgb", subfiletype=1, subifds=1, extratags=camera)
        file.write(mosaic, photometric=32803, subfiletype=0, extratags=bayer)
    return path


def write_jpeg(path, pixels, *, taken=None, **options):
    exif = Image.Exif()
    if taken:
        exif.get_ifd(0x8769)[36867] = taken
    Image.fromarray(np.asarray(pixels)).save(buffer := io.BytesIO(), "JPEG", exif=exif, **options)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(buffer.getvalue())
    return path
