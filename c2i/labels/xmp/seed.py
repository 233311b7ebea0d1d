"""What a new sidecar starts with.

Managers take a field that a sidecar lacks for a deleted one. So it must hold all that they would
otherwise see: the photo's XMP, and the descriptive part of its EXIF and IPTC. Dates, places and the
orientation in EXIF are not hidden, and a copy of them would only go stale.
"""

from pathlib import Path

from c2i.datasets.decoding import SUFFIXES, opened, photo_stream
from c2i.datasets.images import embedded_keywords
from c2i.labels.text import decode
from c2i.labels.xmp.packet import Packet

_DESCRIPTIVE_EXIF = (
    *("Exif.Image.ImageDescription", "Exif.Image.Artist", "Exif.Image.Copyright"),
    *("Exif.Image.Rating", "Exif.Photo.UserComment"),
)
_IPTC_TIMES = tuple(
    f"Iptc.Application2.{name}"
    for name in ("DateCreated", "TimeCreated", "DigitizationDate", "DigitizationTime")
)


def photo_packet(photo: Path) -> Packet:
    """Return the metadata of a photo or a raw file as one packet. Its XMP counts most."""
    if photo.suffix.lower() in SUFFIXES:
        own, (_, converted) = embedded_keywords(photo)[0], _read_by_exiv2(_holder_of_exif(photo))
    else:
        own, converted = _read_by_exiv2(_content(photo))
    packet = Packet()
    for content in own, converted:
        if content.strip(b"\0 \t\r\n"):
            packet.fill_from(Packet(decode(content, "its XMP")[0].encode()))
    return packet


def _content(photo: Path) -> bytes:
    with photo_stream(photo) as stream:
        return stream.read()


def _holder_of_exif(photo: Path) -> bytes:
    """Return the file, or of a HEIF its EXIF, which is a TIFF. Exiv2 misses it in some of them."""
    with opened(photo) as image:
        exif = image.info.get("exif") if image.format in ("HEIF", "AVIF") else None
    return exif.removeprefix(b"Exif\0\0") if exif else _content(photo)


def _read_by_exiv2(content: bytes) -> tuple[bytes, bytes]:
    """Return a file's XMP, and its descriptive EXIF and IPTC as XMP."""
    import exiv2  # Only writing sidecars needs it.

    exiv2.LogMsg.setLevel(exiv2.LogMsg.Level.mute)
    try:
        source = exiv2.ImageFactory.open(content)
        source.readMetadata()
    except exiv2.Exiv2Error:
        return b"", b""  # The managers read through the same library, so they see nothing either.
    sidecar = exiv2.ImageFactory.create(exiv2.ImageType.xmp)
    for datum in source.exifData():
        if datum.key() in _DESCRIPTIVE_EXIF and (text := _as_text(datum.toString())):
            sidecar.exifData()[datum.key()].setValue(text)
    for datum in source.iptcData():
        if datum.key() not in _IPTC_TIMES:
            sidecar.iptcData().add(datum)
    try:
        sidecar.writeMetadata()  # This converts them.
        if not len(sidecar.xmpData()):
            return _as_bytes(source.xmpPacket()), b""
        sidecar.readMetadata()
    except exiv2.Exiv2Error as error:
        raise ValueError(f"Exiv2 says: {error}") from error
    if not sidecar.xmpPacket():
        raise ValueError("its IPTC is not in the encoding that it declares")
    return _as_bytes(source.xmpPacket()), _as_bytes(sidecar.xmpPacket())


def _as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _as_text(value: str) -> str:
    """EXIF allows only ASCII, but cameras and programs write UTF-8 and Windows-1252."""
    text = decode(_as_bytes(value), "its EXIF", ["utf_8", "cp1252"])[0].strip("\0 ")
    return "" if text in ("charset=Ascii", "charset=Unicode", "binary comment") else text
