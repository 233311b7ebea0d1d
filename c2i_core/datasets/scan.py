"""Finding the readable images in a folder, and the copies among them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from c2i_core.datasets.images import SUFFIXES, UnreadableImageError, load_image
from c2i_core.datasets.near_duplicates import SEEN_AT, signature
from c2i_core.store.cache import digest
from c2i_core.store.progress import parallel

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}


@dataclass
class Scan:
    paths: list[Path] = field(default_factory=list)
    contents: list[str] = field(default_factory=list)  # Equal for images with equal pixels.
    signatures: list[np.ndarray] = field(default_factory=list)  # Alike for near-duplicates.
    skipped: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def scan_images(folder: Path, *, root: Path, ignore: Path | None = None) -> Scan:
    """Decode every image under `folder`. Messages name files relative to `root`."""
    files = [path for path in visible_files(folder) if path != ignore]
    scan = Scan()
    first_with_content: dict[str, str] = {}
    for path, found in zip(files, parallel(_content, files, "Reading"), strict=True):
        name = path.relative_to(root).as_posix()
        if isinstance(found, UnreadableImageError):
            scan.skipped[name] = found.reason
            continue
        content, likeness = found
        scan.paths.append(path)
        scan.signatures.append(likeness)
        scan.contents.append(content)
        if (first := first_with_content.setdefault(content, name)) != name:
            scan.problems.append(f"{name} is a copy of {first}; they stay in one group.")
    if not scan.paths:
        examples = "".join(f"; {name}: {why}" for name, why in list(scan.skipped.items())[:3])
        raise ValueError(f"{folder} holds no readable image{examples}")
    return scan


def visible_files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.rglob("*"), key=lambda path: path.parts)
        if not path.is_dir() and not _is_hidden(path.relative_to(folder))
    ]


def _is_hidden(relative: Path) -> bool:
    return any(part.startswith(".") or part.lower() in _SYSTEM_FILES for part in relative.parts)


def _content(path: Path) -> tuple[str, np.ndarray] | UnreadableImageError:
    if path.suffix.lower() not in SUFFIXES:
        return UnreadableImageError(path, "not a supported image type")
    try:
        pixels = load_image(path, max_side=SEEN_AT)
    except UnreadableImageError as error:
        return error
    return digest(pixels), signature(pixels)
