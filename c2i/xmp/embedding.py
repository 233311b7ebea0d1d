"""Writing tags into a photo's own file.

exiftool changes a copy. That copy takes the photo's place only if it is found to hold the same
pixels, the same other metadata, and the same data after the picture.
"""

import io
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image, ImageSequence

from c2i.photos.decoding import opened
from c2i.runtime.files import extended_attributes, replacing_durably
from c2i.xmp.changes import Change, ChangedMeanwhileError, NewTags, retried, time_note
from c2i.xmp.keywords import Embedded
from c2i.xmp.marks import has_marks
from c2i.xmp.packet import CREATED, FLAT, MACHINE, WRITTEN, Fields, is_same_but_for_order, without
from c2i_core.arrays import digest

_CONFIG = Path(__file__).with_name("exiftool.config")  # It defines c2i's notes.
_IN_EVERY_COMMAND = "-common_args", "-charset", "filename=utf8"
# What exiftool reports of a file's place and layout, which any change moves.
_LAYOUT = re.compile(
    r"SourceFile|(System|ExifTool|XMP-x|XMP-rdf):.*|.*(Offsets?|Start|IPTCDigest|MediaData(Size)?)"
    r"|RIFF:WebP_Flags|File:(FileType|FileTypeExtension|MIMEType)|GIF:GIFVersion"
)
_PICTURE_BOXES = b"ftyp", b"meta", b"mdat", b"free"  # Of HEIC and AVIF.
_GIF_END = 16  # Bytes.


def find_exiftool() -> str:
    """Return the program's path, or raise an OSError that says where to get it."""
    if (program := shutil.which("exiftool")) is None:
        raise OSError("--embed needs exiftool on the PATH: see https://exiftool.org/install.html")
    return program


def embed(photo: Path, tags: NewTags, *, dry_run: bool = False) -> Change:
    """Put these tags in a photo's XMP, in place of those that c2i wrote before."""

    def attempt() -> Change:
        stamp, found = _stamp(photo), Embedded.of(photo)
        before, older = found.fields, found.older_kinds  # XMP's keywords would hide these.
        after = tags.without(older).applied_to(found.settled, {FLAT: older} if older else {})
        is_written = not is_same_but_for_order(
            without(before, WRITTEN, CREATED), without(after, CREATED)
        )
        if is_written:
            _check_replaceable(photo)
            with TemporaryDirectory() as folder:
                after |= time_note() if has_marks(after) else {}
                tagged = _tagged_copy(photo, Path(folder), found, after)
                if not dry_run:
                    _replace(photo, tagged, stamp)
        return Change.between(photo, before, after, tags, is_written=is_written)

    return retried(attempt, photo)


def holds_machine_tags(photo: Path) -> bool:
    """Tell whether there are machine tags within a photo's file."""
    try:
        return MACHINE in Embedded.of(photo).fields
    except ValueError:
        return False


def _check_replaceable(photo: Path) -> None:
    if not os.access(photo, os.W_OK):
        raise OSError("it is read-only")
    if photo.stat().st_nlink > 1:
        raise OSError("it has hard links, which a new file would split off. Use --xmp")


def _tagged_copy(photo: Path, folder: Path, found: Embedded, after: Fields) -> Path:
    """Return a copy of the photo with the new lists, or say what else would change in it."""
    # Without a suffix, exiftool goes by the content.
    old, new = Path(shutil.copyfile(photo, folder / "old")), folder / "new"
    assignments = [*_assignments(found.fields, after), *_removals_of_copies(found, after)]
    shutil.copyfile(old, new)
    writing = "-q", "-E", "-overwrite_original", *assignments, str(new)
    reading = "-json", "-a", "-G1", "-b", "-n", "-u", "-e", str(old), str(new)
    # One run does both, since starting exiftool takes longer than either.
    metadata = json.loads(_exiftool(*writing, "-execute", *reading))
    changed = {re.split(r"-?=|\+=", own[1:])[0].casefold() for own in assignments}
    others = [_unassigned(own, changed) for own in metadata]
    if any(name.startswith("JUMBF:") for name in others[0]):
        raise ValueError("it has Content Credentials, which any change would void. Use --xmp")
    if not is_same_but_for_order(_by_name(Embedded.of(new).fields), _by_name(after)):
        harm = "would not hold the right keywords"
    elif not new.read_bytes().endswith(_ending(old)):
        harm = "would move or lose what follows its picture, such as a motion photo's video"
    elif lost := [name for name, value in others[0].items() if others[1].get(name) != value]:
        harm = f"would change its {lost[0]}"
    elif _pixels_digest(old) != _pixels_digest(new):
        harm = "would change its pixels"
    else:
        return new
    raise ValueError(f"embedding {harm}. Use --xmp")


def _by_name(fields: Fields) -> Fields:
    """Microsoft's namespace has two spellings, and exiftool changes one to the other."""
    return {own._replace(namespace=own.namespace.rstrip("/")): fields[own] for own in fields}


def _assignments(before: Fields, after: Fields) -> Iterator[str]:
    """Yield the items to remove and to add. Whole lists are never set, so no other item is lost."""
    for field in before | after:
        old, new = Counter(before.get(field, [])), Counter(after.get(field, []))
        name = f"-XMP-{field.prefix}:{field.name}"
        if old != new and not field.container:
            yield f"{name}={_escaped(''.join(new))}"
        for item in (old | new) if field.container else ():
            if old[item] != new[item]:
                yield f"{name}-={_escaped(item)}"  # This removes every equal item.
                yield from [f"{name}+={_escaped(item)}"] * new[item]


def _removals_of_copies(found: Embedded, after: Fields) -> Iterator[str]:
    """Yield the assignments that take c2i's old tags out of IPTC and Windows' tags."""
    for word in sorted(found.copied_tags(found.iptc, after)):
        yield f"-IPTC:Keywords-={_escaped(word)}"
    if copied := found.copied_tags(found.windows, after):
        kept = ";".join(word for word in found.windows if word not in copied)
        yield f"-IFD0:XPKeywords={_escaped(kept)}"


def _escaped(text: str) -> str:
    """A line holds one argument, and the option -E reads these references."""
    return "".join(letter if letter.isalnum() else f"&#{ord(letter)};" for letter in text)


def _exiftool(*arguments: str) -> str:
    result = subprocess.run(
        [find_exiftool(), "-config", _CONFIG, "-@", "-", *_IN_EVERY_COMMAND],
        input="\n".join(arguments),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if result.returncode:
        message = (result.stderr or result.stdout).splitlines()[0].partition(f" - {arguments[-1]}")
        raise OSError(f"exiftool says: {message[0]}")
    return result.stdout


def _unassigned(metadata: dict[str, Any], assigned: set[str]) -> dict[str, Any]:
    return {
        name: value
        for name, value in metadata.items()
        if name.casefold() not in assigned and not _LAYOUT.fullmatch(name)
    }


def _ending(photo: Path) -> bytes:
    """Return the part of a file that must still end it. Videos are found by counting back."""
    content = photo.read_bytes()
    with opened(photo) as image:
        kind = image.format
    match kind:
        case "JPEG" | "MPO":
            with Image.open(stream := io.BytesIO(content)):  # It reads up to the picture's data.
                return content[stream.tell() :]
        case "PNG":
            return content[content.find(b"\0\0\0\0IEND") :]
        case "WEBP":
            return content[8 + int.from_bytes(content[4:8], "little") :]
        case "GIF":
            return content[-_GIF_END:]
        case "HEIF" | "AVIF":
            start = 0
            while content[start + 4 : start + 8] in _PICTURE_BOXES:
                size = int.from_bytes(content[start : start + 4])
                start += int.from_bytes(content[start + 8 : start + 16]) if size == 1 else size
                if size == 0:  # It reaches to the end.
                    return b""
            return content[start:]
    return b""


def _pixels_digest(photo: Path) -> str:
    with opened(photo) as image:
        if image.format in ("JPEG", "MPO"):
            return ""  # `_ending` holds all its pictures, byte for byte.
        return digest([digest(frame.tobytes()) for frame in ImageSequence.Iterator(image)])


def _stamp(photo: Path) -> tuple[int, ...]:
    facts = photo.stat()
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


def _replace(photo: Path, tagged: Path, stamp: tuple[int, ...]) -> None:
    """Put the copy in the photo's place with its dates, owner and attributes, or do nothing."""
    facts = photo.stat()

    def check(partial: Path) -> None:
        new = partial.stat()
        if (new.st_uid, new.st_gid) != (facts.st_uid, facts.st_gid):
            raise OSError("it belongs to another user or group, and a new file would not")
        if not extended_attributes(photo).items() <= extended_attributes(partial).items():
            raise OSError("its extended attributes cannot be copied")
        os.utime(partial, ns=(facts.st_atime_ns, facts.st_mtime_ns))
        if photo.read_bytes() != tagged.with_name("old").read_bytes() or _stamp(photo) != stamp:
            raise ChangedMeanwhileError

    with replacing_durably(photo, last_check=check) as file:  # There is no other copy of the photo.
        file.write(tagged.read_bytes())
