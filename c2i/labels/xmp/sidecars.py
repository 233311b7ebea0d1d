"""Writing tags to a photo's sidecar, photo.jpg.xmp or photo.xmp."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from c2i.datasets.decoding import SUFFIXES
from c2i.datasets.limits import SIDECAR_BYTES, check_size
from c2i.labels.xmp.changes import Change, NewTags
from c2i.labels.xmp.fields import Fields
from c2i.labels.xmp.keywords import photo_lists
from c2i.labels.xmp.marks import has_marks, owners_keywords, owners_lists
from c2i.labels.xmp.packet import Packet
from c2i.runtime.files import replacing

AUTO, LONG, SHORT = NAMING_STYLES = "auto", "long", "short"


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
        self._stems = lru_cache(maxsize=64)(_photos_by_stem)

    def write(self, photo: Path, tags: NewTags) -> Iterator[Change]:
        """Put these tags in the photo's sidecars, in place of those that c2i wrote before."""
        long, short = sidecars_of(photo)
        is_shared = self._stems(photo.parent)[photo.stem.casefold()] > 1
        if self._style == SHORT and is_shared:
            yield Change(short, problem="several photos would share it, so use long names")
            return
        present = [file for file in ([long] if is_shared else [long, short]) if file.exists()]
        chosen = {AUTO: present or [long], LONG: [long], SHORT: [short]}[self._style]
        for file in dict.fromkeys([*chosen, *present]):
            overridden = [short] if file == long and short.exists() else []
            # A sidecar in the other style is kept up to date, if it has had tags before.
            yield self._change(file, tags, photo, overridden, only_marked=file not in chosen)

    def clean(self, file: Path, tags: NewTags) -> Change:
        """Reduce what c2i wrote to a sidecar to these tags. Its photo may be gone."""
        photo = file.with_suffix("")
        if not photo.is_file():
            twins = (photo.with_name(photo.name + end) for end in _suffixes_in_both_cases())
            photo = next(filter(Path.is_file, twins), photo)
        return self._change(file, tags, photo, [], only_marked=True)

    def _change(
        self, file: Path, tags: NewTags, photo: Path, overridden: list[Path], *, only_marked: bool
    ) -> Change:
        try:
            packet = _read(file) if os.path.lexists(file) else Packet()
            before = packet.fields
            if only_marked and not has_marks(before):
                return Change(file)
            after = tags.applied_to(before, {})
            if has_marks(after):  # Only then is it worth opening the photo.
                after = tags.applied_to(before, _hidden_lists(photo, overridden))
            change = Change.between(file, before, after, tags)
            if change.is_written:
                if file.exists() and not os.access(file, os.W_OK):
                    raise OSError("it is read-only")
                packet.update(after)
                if not self._dry_run:
                    _save(packet, file)
        except (ValueError, OSError) as error:
            return Change(file, problem=getattr(error, "strerror", None) or str(error))
        return change


def sidecars_of(photo: Path) -> list[Path]:
    """Return the long and the short name of a photo's sidecar. Neither need exist."""
    spellings = (
        [photo.with_name(name + suffix) for suffix in (".xmp", ".XMP")]
        for name in (photo.name, photo.stem)
    )
    return [next(filter(Path.exists, own), own[0]) for own in spellings]


def _read(file: Path) -> Packet:
    if not file.is_file():
        raise ValueError("a broken link, or not a regular file")
    check_size(file, SIDECAR_BYTES)
    return Packet(file.read_bytes())


def _save(packet: Packet, file: Path) -> None:
    if packet.is_blank and not file.is_symlink():
        file.unlink()
        return
    with replacing(file) as partial:
        partial.write_bytes(packet.to_bytes())


def _hidden_lists(photo: Path, overridden: list[Path]) -> Fields:
    """Return the keywords that a photo has without the sidecar in question."""
    for file in overridden:
        try:
            fields = _read(file).fields
        except ValueError as error:
            raise ValueError(f"it would hide {file.name}, which is damaged ({error})") from error
        if owners_keywords(fields) is not None:
            return owners_lists(fields)
    try:
        return photo_lists(photo) if photo.is_file() else {}
    except ValueError as error:
        raise ValueError(f"it would hide keywords that cannot be read ({error})") from error


def _photos_by_stem(folder: Path) -> Counter[str]:
    photos = (path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
    return Counter(path.stem.casefold() for path in photos)


def _suffixes_in_both_cases() -> list[str]:
    return [own for suffix in sorted(SUFFIXES) for own in (suffix, suffix.upper())]
