"""The keywords that a photo's owner has given it."""

from pathlib import Path
from typing import NamedTuple

from c2i.photos.decoding import embedded_keywords
from c2i.runtime.text import decode, parse_xml
from c2i.xmp.darktable import as_if_read
from c2i.xmp.marks import (
    is_mirrored,
    owners_keywords,
    owners_lists,
    with_copies_kept,
    withdrawn_words,
)
from c2i.xmp.packet import FLAT, LIGHTROOM, SEED, WRITTEN, Fields, read_fields


class Embedded(NamedTuple):
    """The three kinds of keywords within a photo's file."""

    fields: Fields
    iptc: list[str]
    windows: list[str]

    @classmethod
    def of(cls, photo: Path) -> "Embedded":
        packet, iptc, windows = embedded_keywords(photo)
        decoded = [decode(word, "its IPTC").text for word in iptc]
        fields = read_fields(parse_xml(packet)) if packet else {}
        return cls(fields, _stripped(decoded), _stripped(windows.split(";")))

    @property
    def settled(self) -> Fields:
        """The lists, in which a keyword is c2i's copy only if the file has the original too.

        digiKam carries a sidecar's notes into the photo, where they would claim the originals.
        """
        kept = with_copies_kept(self.fields)
        lists = owners_lists(kept)
        words = {*lists.get(FLAT, []), *lists.get(LIGHTROOM, [])}
        has_originals = owners_lists(self.fields) or words <= {*self.iptc, *self.windows}
        is_carried = SEED in self.fields or is_mirrored(self.fields)
        return self.fields if has_originals and not is_carried else kept

    def copied_tags(self, words: list[str], after: Fields) -> set[str]:
        """Return the tags that a manager copied from XMP to these words, and that `after` lacks."""
        own = set(owners_lists(self.settled).get(FLAT, []))
        # Earlier releases also wrote a tag that the owner had in an older kind alone, unless the
        # photo's XMP had no keyword.
        looks_copied = own <= set(words) and (WRITTEN in self.fields or not own)
        is_copy = looks_copied or is_mirrored(self.fields)
        return withdrawn_words(self.fields, after).intersection(words) if is_copy else set()

    def owners(self, words: list[str]) -> list[str]:
        """Return the owner's part of the IPTC keywords, or of Windows' tags."""
        tags = withdrawn_words(self.fields, owners_lists(self.settled))
        return [word for word in words if word not in tags and "darktable|" not in word]

    @property
    def older_kinds(self) -> list[str]:
        return list(dict.fromkeys(self.owners(self.iptc) + self.owners(self.windows)))


def sidecar_keywords(fields: Fields, short: Fields) -> list[str] | None:
    """Return the owner's keywords in a sidecar, or None if it says nothing of them.

    `short` holds the lists of the photo.xmp that it outranks.
    """
    return owners_keywords(as_if_read(fields, short, {}))


def photo_keywords(photo: Path) -> list[str] | None:
    """Return the keywords of the first kind that a photo has: XMP, IPTC, or Windows' tags."""
    found = Embedded.of(photo)
    if (keywords := owners_keywords(found.settled)) is not None:
        return keywords
    return found.owners(found.iptc) or found.owners(found.windows) or None


def photo_lists(photo: Path) -> Fields:
    """Return a photo's keywords of all three kinds, as the lists of XMP."""
    found = Embedded.of(photo)
    lists = owners_lists(found.settled)
    if flat := [*lists.get(FLAT, []), *found.older_kinds]:
        lists[FLAT] = list(dict.fromkeys(flat))
    return lists


def _stripped(words: list[str]) -> list[str]:
    return [own for word in words if (own := word.strip("\0 "))]
