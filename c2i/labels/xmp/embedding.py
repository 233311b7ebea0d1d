"""Writing tags into a photo's own file, which is left to exiftool."""

import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from c2i.labels.xmp.changes import Change, NewTags
from c2i.labels.xmp.fields import FLAT, Fields
from c2i.labels.xmp.keywords import photo_fields

_CONFIG = Path(__file__).with_name("exiftool.config")  # It defines c2i's notes.


def find_exiftool() -> str:
    """Return the program's path, or raise an OSError that says where to get it."""
    if (program := shutil.which("exiftool")) is None:
        raise OSError("--embed needs exiftool on the PATH: see https://exiftool.org/install.html")
    return program


def embed(photo: Path, tags: NewTags, *, dry_run: bool = False) -> Change:
    """Put these tags in a photo's XMP, in place of those that c2i wrote before."""
    try:
        before, iptc, windows = photo_fields(photo)
        older_kinds = list(dict.fromkeys(iptc + windows))  # XMP's keywords would hide these.
        after = tags.applied_to(before, {FLAT: older_kinds} if older_kinds else {})
        change = Change.between(photo, before, after, tags)
        if change.is_written and not os.access(photo, os.W_OK):
            raise OSError("it is read-only")
        if change.is_written and not dry_run:
            _run_exiftool(photo, list(_assignments(before, after)))
    except (ValueError, OSError) as error:
        return Change(photo, problem=getattr(error, "reason", None) or str(error))
    return change


def _assignments(before: Fields, after: Fields) -> Iterator[str]:
    """Yield the items to remove and to add. Whole lists are never set, so no other item is lost."""
    for field in before | after:
        old, new = Counter(before.get(field, [])), Counter(after.get(field, []))
        name = f"-XMP-{field.prefix}:{field.name}"
        for item in old | new:
            if old[item] != new[item]:
                # A line holds one argument, and the option -E reads these references.
                text = "".join(c if c.isalnum() else f"&#{ord(c)};" for c in item)
                yield f"{name}-={text}"  # This removes every equal item.
                yield from [f"{name}+={text}"] * new[item]


def _run_exiftool(photo: Path, assignments: list[str]) -> None:
    if "\n" in (name := str(photo.resolve())):
        raise ValueError("exiftool cannot be given a name with a line break")
    arguments = ["-E", "-overwrite_original", *assignments, name]
    result = subprocess.run(
        [find_exiftool(), "-config", _CONFIG, "-charset", "filename=utf8", "-@", "-"],
        input="\n".join(arguments),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if result.returncode or "1 image files updated" not in result.stdout:
        raise OSError(f"exiftool says: {' '.join((result.stderr or result.stdout).split())}")
