"""Writing tags to a photo's sidecar, photo.jpg.xmp or photo.xmp.

A sidecar that c2i made stands in for the photo's own metadata. Until another program changes it,
each run makes it anew from the photo, and `untag` deletes it. After that it is the owner's.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from c2i.photos.decoding import SUFFIXES, embedded_keywords, format_of, opened, photo_stream
from c2i.photos.namesakes import Namesakes
from c2i.photos.raw import is_raw
from c2i.runtime.files import replacing
from c2i.runtime.limits import SIDECAR_BYTES, check_size
from c2i.runtime.text import decode
from c2i.xmp import darktable
from c2i.xmp.changes import Change, ChangedMeanwhileError, NewTags, retried, time_note
from c2i.xmp.keywords import Embedded, photo_lists
from c2i.xmp.marks import (
    PARENT,
    has_marks,
    is_mirrored,
    mirrors_after,
    owners_keywords,
    owners_lists,
    with_copies_kept,
)
from c2i.xmp.packet import (
    ACDSEE_TREE,
    C2I_NAMESPACE,
    CREATED,
    DARKTABLE_NAMESPACE,
    FLAT,
    KEYWORD_LISTS,
    LIGHTROOM,
    MIRRORS,
    SEED,
    UNREAD,
    WRITTEN,
    Fields,
    Packet,
    is_same_but_for_order,
    without,
)

AUTO, LONG, SHORT = NAMING_STYLES = "auto", "long", "short"
_FOR_EXTENSION = "{http://ns.adobe.com/photoshop/1.0/}SidecarForExtension"
# An exported photo records the edits that made it. In a sidecar they would be applied again.
_NOT_COPIED = (
    *(f"{{{namespace}}}" for namespace in (C2I_NAMESPACE, DARKTABLE_NAMESPACE)),
    *(field.tag for field in KEYWORD_LISTS),
    _FOR_EXTENSION,
)
_CAMERA_RAW = "{http://ns.adobe.com/camera-raw-settings/1.0/}"

_DESCRIPTIVE_EXIF = (
    *("Exif.Image.ImageDescription", "Exif.Image.Artist", "Exif.Image.Copyright"),
    *("Exif.Image.Rating", "Exif.Photo.UserComment"),
)
_IPTC_TIMES = tuple(
    f"Iptc.Application2.{name}"
    for name in ("DateCreated", "TimeCreated", "DigitizationDate", "DigitizationTime")
)


class Sidecars:
    """Finds and changes sidecars.

    Args:
        style: "long" is photo.jpg.xmp, and "short" is photo.xmp. "auto" takes the sidecars that a
            photo has, and otherwise makes a long one.
        dry_run: only say what would change.
    """

    def __init__(self, style: str = AUTO, *, dry_run: bool = False) -> None:
        if style not in NAMING_STYLES:
            raise ValueError(f"the style must be one of {', '.join(NAMING_STYLES)}, not {style!r}")
        self._style, self._dry_run = style, dry_run
        self._namesakes = Namesakes()

    def write(self, photo: Path, tags: NewTags) -> Iterator[Change]:
        """Put these tags in the photo's sidecars, in place of those that c2i wrote before."""
        long, short = sidecars_of(photo)
        owners = self._owners(short)
        are_one_photo = len(set(map(self._namesakes.photo_of, [photo, *owners]))) == 1
        is_own = are_one_photo and owners[:1] == [photo]
        if self._style == SHORT and not is_own:
            if not (owners and are_one_photo):  # Otherwise it is written for the raw file.
                whose = (
                    "several photos would share it" if photo in owners else "it is another file's"
                )
                yield Change(short, problem=f"{whose}, so use long names, as --xmp does")
            return
        present = [file for file in ([long, short] if is_own else [long]) if file.exists()]
        chosen = {AUTO: present or [long], LONG: [long], SHORT: [short]}[self._style]
        for file in (long, short):
            if file in chosen or file in present:
                subject = self._of_long(photo) if file == long else self._of_short(short)
                # A sidecar in the other style is kept up to date, if it has had tags before.
                yield self._change(file, tags, subject, only_marked=file not in chosen)

    def clean(self, file: Path, tags: NewTags) -> Change:
        """Reduce what c2i wrote to a sidecar to these tags. Its photo may be gone."""
        photo = file.with_suffix("")
        is_long = photo.is_file() or photo.suffix.lower() in SUFFIXES
        subject = self._of_long(photo) if is_long else self._of_short(file)
        return self._change(file, tags, subject, only_marked=True)

    def _owners(self, short: Path) -> list[Path]:
        extension = ""
        with suppress(ValueError, OSError):
            extension = stated_extension(content) if (content := _content(short)) else ""
        return owners_of_short(self._namesakes.of(short), extension)

    def _of_long(self, photo: Path) -> "_Subject":
        has_raw = not is_raw(photo) and any(map(is_raw, self._namesakes.of(photo)))
        return _Subject(photo, sidecars_of(photo)[1], has_raw=has_raw)

    def _of_short(self, file: Path) -> "_Subject":
        return _Subject(next(iter(self._owners(file)), file.with_suffix("")), is_short=True)

    def _change(
        self, file: Path, tags: NewTags, subject: "_Subject", *, only_marked: bool
    ) -> Change:
        def attempt() -> Change:
            content = _content(file)
            change, packet = _planned(file, content, tags, subject, only_marked=only_marked)
            if change.is_written and content is not None and not os.access(file, os.W_OK):
                raise OSError("it is read-only")
            if change.is_written and not self._dry_run:
                _save(packet, file, content)
            return change

        return retried(attempt, file)


def sidecars_of(photo: Path) -> list[Path]:
    """Return the long and the short name of a photo's sidecar. Neither need exist."""
    spellings = (
        [photo.with_name(name + suffix) for suffix in (".xmp", ".XMP")]
        for name in (photo.name, photo.stem)
    )
    return [next(filter(Path.exists, own), own[0]) for own in spellings]


def stated_extension(sidecar: bytes) -> str:
    """Return the extension of the file that a sidecar says it belongs to, or else a blank."""
    with suppress(ValueError):  # Reading or changing it will say what is wrong.
        return Packet(sidecar).text_of(_FOR_EXTENSION)
    return ""


def owners_of_short(images: Sequence[Path], extension: str) -> list[Path]:
    """Return those of the images of its stem that photo.xmp describes.

    They have the extension that it states. Without one, managers take it for a raw file's.
    """
    if not extension:
        return list(filter(is_raw, images)) or list(images)
    suffix = f".{extension.lower().removeprefix('.')}"
    exact = [own for own in images if own.suffix.lower() == suffix]
    return exact or [
        o for o in images if not is_raw(o) and format_of(o.suffix) == format_of(suffix)
    ]


class _Subject(NamedTuple):
    """What a sidecar describes, and so hides from a manager."""

    photo: Path  # Or a raw file. It may be gone.
    short: Path | None = None  # The sidecar that it outranks.
    is_short: bool = False
    has_raw: bool = False  # Then the short one is the raw file's, and only fills in.

    def outranked(self) -> Packet | None:
        if self.short is None or (content := _content(self.short)) is None:
            return None
        try:
            packet = Packet(content)
        except ValueError as error:
            raise ValueError(f"{self.short.name} is damaged: {error}") from error
        return packet if owners_of_short([self.photo], packet.text_of(_FOR_EXTENSION)) else None

    def keywords(self) -> Fields:
        """Return the owner's keywords that it has without the sidecar."""
        short = self.outranked()
        lists = owners_lists(short.fields) if short else {}
        if (owners_keywords(lists) is not None and not self.has_raw) or not self.photo.is_file():
            return lists
        return photo_lists(self.photo) or lists

    def seed(self) -> Packet:
        """Return all else that a manager sees of it without the sidecar."""
        is_developed = (self.is_short or self.has_raw) and not is_raw(self.photo)
        seed, own = Packet(), _photo_packet(self.photo) if self.photo.is_file() else None
        for source in filter(None, [self.outranked(), own][:: -1 if self.has_raw else 1]):
            fields = source.fields
            mirrors = mirrors_after(fields, owners_lists(fields))
            source.update(without(fields, *MIRRORS, ACDSEE_TREE) | mirrors)
            seed.fill_from(source, except_for=(*_NOT_COPIED, *[_CAMERA_RAW] * is_developed))
        return seed

    def tagged_elsewhere(self) -> tuple[Fields, Fields]:
        """Return the lists of the short sidecar and of the photo, as far as they can be read."""
        short, embedded = Fields(), Fields()
        with suppress(ValueError):
            short = packet.fields if (packet := self.outranked()) else short
            embedded = Embedded.of(self.photo).fields
        return short, embedded


def _planned(
    file: Path, content: bytes | None, tags: NewTags, subject: _Subject, *, only_marked: bool
) -> tuple[Change, Packet | None]:
    """Return how a sidecar changes, and its new packet, or None if it is to be deleted."""
    packet = Packet(content)
    before, old_digest, is_as_written = packet.fields, packet.others_digest, packet.is_as_written
    is_stand_in = _is_stand_in(packet, content)
    # Earlier releases made sidecars with nothing but the three lists of keywords.
    has_all_copies = len(before.get(CREATED, [])) == len(KEYWORD_LISTS)
    is_bare = has_marks(before) and old_digest == Packet().others_digest
    was_made_bare = WRITTEN not in before and (has_all_copies or is_bare)
    elsewhere = subject.tagged_elsewhere() if darktable.lacks_notes(before) else ({}, {})
    fields = darktable.as_if_read(before, *elsewhere)
    if not is_stand_in and (SEED in before or was_made_bare or is_mirrored(before)):
        fields = with_copies_kept(fields)
    if only_marked and not has_marks(fields):
        return Change(file), packet

    try:
        after = tags.applied_to(fields, {})
        # darktable has read the photo's keywords, so those that its sidecar lacks were deleted.
        if has_marks(after) and not darktable.is_darktables(before):
            after = tags.applied_to(fields, subject.keywords())
        is_needed = has_marks(after) or owners_keywords(after) is not None
        if is_stand_in and not is_needed and not file.is_symlink():
            return Change.between(file, before, {}, tags, is_written=content is not None), None
        if is_stand_in and (subject.photo.is_file() or content is None):
            packet = subject.seed()
            after = without(packet.fields, *KEYWORD_LISTS) | without(after, *MIRRORS, ACDSEE_TREE)
        elif was_made_bare:
            packet.fill_from(
                subject.seed(), except_for=tuple(own.tag for own in (*MIRRORS, ACDSEE_TREE))
            )
    except ValueError as error:
        reason = getattr(error, "reason", error)
        raise ValueError(f"it would hide metadata that cannot be read ({reason})") from error

    witnessed = darktable.with_witness(
        before, after, is_as_written=is_as_written, is_final=not tags.keeps_removals
    )
    if has_marks(after):
        is_written = WRITTEN not in before or not is_same_but_for_order(
            _worth_writing(before), _worth_writing(after)
        )
    else:
        is_written = not is_same_but_for_order(before, witnessed)
    if is_written := is_written or packet.others_digest != old_digest:
        notes = time_note() if has_marks(after) else {}
        packet.update(witnessed | notes)
        if is_stand_in and notes:
            packet.update(witnessed | notes | {SEED: [packet.others_digest]})
        packet.mark_as_written(UNREAD in witnessed)
    change = Change.between(file, fields, after, tags, is_written=is_written)
    return replace(change, was_unread=is_written and bool(darktable.unread_changes(before))), packet


def _is_stand_in(packet: Packet, content: bytes | None) -> bool:
    """Tell whether c2i makes or made this sidecar, and only its keywords may have changed since."""
    if content is None or packet.fields.get(SEED) == [packet.others_digest]:
        return True
    # Those of earlier releases hold nothing but keywords and notes.
    fields, is_bare = packet.fields, packet.others_digest == Packet().others_digest
    has_only_tags = has_marks(fields) and WRITTEN not in fields and not owners_lists(fields)
    return is_bare and (packet.names_c2i_as_its_maker or has_only_tags)


def _worth_writing(fields: Fields) -> Fields:
    """Return the lists without what is no reason to write them, such as the parent in them."""
    kept = without(fields, WRITTEN, SEED, UNREAD, CREATED)
    for field in kept.keys() & {FLAT, LIGHTROOM}:
        kept[field] = [item for item in kept[field] if item != PARENT]
    return kept


def _content(file: Path) -> bytes | None:
    if not os.path.lexists(file):
        return None
    if not file.is_file():
        raise ValueError("a broken link, or not a regular file")
    check_size(file, SIDECAR_BYTES)
    return file.read_bytes()


def _save(packet: Packet | None, file: Path, expected: bytes | None) -> None:
    """Replace or delete a sidecar, unless it no longer has the content that was read."""

    def check() -> None:
        if _content(file) != expected:
            raise ChangedMeanwhileError

    if packet is None:
        check()
        file.unlink()
        return
    with replacing(file, last_check=check) as partial:
        partial.write_bytes(packet.to_bytes())


# What a new sidecar starts with. Managers take a field that a sidecar lacks for a deleted one. So
# it must hold all that they would otherwise see: the photo's XMP, and the descriptive part of its
# EXIF and IPTC. Dates, places and the orientation in EXIF are not hidden, and a copy of them would
# only go stale.


def _photo_packet(photo: Path) -> Packet:
    """Return the metadata of a photo or a raw file as one packet. Its XMP counts most."""
    packet = Packet()
    for content in embedded_keywords(photo)[0], _converted_by_exiv2(_holder_of_exif(photo)):
        if content.strip(b"\0 \t\r\n"):
            packet.fill_from(Packet(decode(content, "its XMP").text.encode()))
    return packet


def _photo_bytes(photo: Path) -> bytes:
    with photo_stream(photo) as stream:
        return stream.read()


def _holder_of_exif(photo: Path) -> bytes:
    """Return the file, or of a HEIF its EXIF, which is a TIFF. Exiv2 misses it in some of them."""
    if is_raw(photo):
        return _photo_bytes(photo)
    with opened(photo) as image:
        exif = image.info.get("exif") if image.format in ("HEIF", "AVIF") else None
    return exif.removeprefix(b"Exif\0\0") if exif else _photo_bytes(photo)


def _converted_by_exiv2(content: bytes) -> bytes:
    """Return a file's descriptive EXIF and IPTC as XMP."""
    import exiv2  # Only sidecars and raw files need it.

    exiv2.LogMsg.setLevel(exiv2.LogMsg.Level.mute)
    try:
        source = exiv2.ImageFactory.open(content)
        source.readMetadata()
    except exiv2.Exiv2Error:
        return b""  # The managers read through the same library, so they see nothing either.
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
            return b""
        sidecar.readMetadata()
    except exiv2.Exiv2Error as error:
        raise ValueError(f"Exiv2 says: {error}") from error
    if not sidecar.xmpPacket():
        raise ValueError("its IPTC is not in the encoding that it declares")
    return _as_bytes(sidecar.xmpPacket())


def _as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _as_text(value: str) -> str:
    """EXIF allows only ASCII, but cameras and programs write UTF-8 and Windows-1252."""
    text = decode(_as_bytes(value), "its EXIF").text.strip("\0 ")
    return "" if text in ("charset=Ascii", "charset=Unicode", "binary comment") else text
