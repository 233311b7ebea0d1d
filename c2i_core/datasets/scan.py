"""Finding the readable images in a folder, and the copies among them."""

from dataclasses import dataclass, field
from pathlib import Path

from c2i_core.datasets.images import SUFFIXES, UnreadableImageError, load_image
from c2i_core.store.cache import digest
from c2i_core.store.progress import parallel

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
_THUMBNAIL_SIDE = 320


@dataclass
class Scan:
    paths: list[Path] = field(default_factory=list)
    contents: list[str] = field(default_factory=list)  # Equal for images with equal pixels.
    skipped: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def scan_images(folder: Path, *, root: Path, ignore: Path | None = None) -> Scan:
    """Decode every image under `folder`. Messages name files relative to `root`."""
    files = [
        path
        for path in sorted(folder.rglob("*"), key=lambda path: path.parts)
        if not path.is_dir() and path != ignore and not _is_hidden(path.relative_to(folder))
    ]
    scan = Scan()
    first_with_content: dict[str, str] = {}
    for path, content in zip(files, parallel(_content, files, "Reading"), strict=True):
        name = path.relative_to(root).as_posix()
        if isinstance(content, UnreadableImageError):
            scan.skipped[name] = content.reason
            continue
        scan.paths.append(path)
        scan.contents.append(content)
        if (first := first_with_content.setdefault(content, name)) != name:
            scan.problems.append(f"{name} is a copy of {first}; they stay in one group.")
    if not scan.paths:
        examples = "".join(f"; {name}: {why}" for name, why in list(scan.skipped.items())[:3])
        raise ValueError(f"{folder} holds no readable image{examples}")
    return scan


def _is_hidden(relative: Path) -> bool:
    return any(part.startswith(".") or part.lower() in _SYSTEM_FILES for part in relative.parts)


def _content(path: Path) -> str | UnreadableImageError:
    if path.suffix.lower() not in SUFFIXES:
        return UnreadableImageError(path, "not a supported image type")
    try:
        return digest(load_image(path, max_side=_THUMBNAIL_SIDE))
    except UnreadableImageError as error:
        return error
