"""The keywords that a photo's owner has given it."""

from collections.abc import Container
from pathlib import Path

from c2i.datasets.images import embedded_keywords
from c2i.labels.text import decode, parse_xml
from c2i.labels.xmp.fields import ANSWERED, FLAT, Fields, read_fields
from c2i.labels.xmp.marks import PARENT, has_marks, machine_tags, owners_keywords, owners_lists


def xmp_keywords(packet: bytes) -> list[str] | None:
    """Return the owner's keywords in an XMP packet, or None if it says nothing of them."""
    return owners_keywords(read_fields(parse_xml(packet)))


def photo_fields(photo: Path) -> tuple[Fields, list[str], list[str]]:
    """Return the lists of a photo's own XMP, its IPTC keywords, and Windows' tags."""
    packet, iptc, windows = embedded_keywords(photo)
    decoded = [decode(word, "its IPTC", ["utf_8", "cp1252"])[0] for word in iptc]
    fields = read_fields(parse_xml(packet)) if packet else {}
    # A manager may have copied what c2i embedded into the older kinds of keywords.
    written = (
        {*machine_tags(fields), *fields.get(ANSWERED, []), PARENT} if has_marks(fields) else ()
    )
    return fields, _real_words(decoded, written), _real_words(windows.split(";"), written)


def photo_keywords(photo: Path) -> list[str] | None:
    """Return the keywords of the first kind that a photo has: XMP, IPTC, or Windows' tags."""
    fields, iptc, windows = photo_fields(photo)
    keywords = owners_keywords(fields)
    return iptc or windows or None if keywords is None else keywords


def photo_lists(photo: Path) -> Fields:
    """Return a photo's keywords of all three kinds, as the lists of XMP."""
    fields, iptc, windows = photo_fields(photo)
    lists = owners_lists(fields)
    if flat := [*lists.get(FLAT, []), *iptc, *windows]:
        lists[FLAT] = list(dict.fromkeys(flat))
    return lists


def _real_words(words: list[str], unwanted: Container[str]) -> list[str]:
    stripped = (word.strip("\0 ") for word in words)
    return [word for word in stripped if word and word not in unwanted and "darktable|" not in word]
