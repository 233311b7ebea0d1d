"""Bounds on input, far above real use, so that a mistake is refused at once."""

from pathlib import Path

from c2i.runtime.memory import require_memory

MOST_FILES = 2_000_000  # In a folder, label files included.
MOST_IMAGES = 1_000_000
MOST_CLASSES = 10_000
MOST_PIXELS = 400_000_000
PHOTO_BYTES = 2_000_000_000
LABEL_FILE_BYTES = 1_000_000_000  # For the labels of many photos.
SIDECAR_BYTES = 20_000_000  # For those of one photo, or a list of classes.


def check_size(path: Path, most: int, size: int | None = None) -> None:
    """Refuse a file above `most` bytes. `size` stands in for its own, if it is packed."""
    size = path.stat().st_size if size is None else size
    if size > most:
        raise ValueError(
            f"{path.name} holds {size / 1e6:,.0f} MB, and the limit is {most / 1e6:,.0f} MB"
        )


def check_label_file(
    path: Path, memory_per_byte: int, remedy: str, size: int | None = None
) -> None:
    """Refuse one that is above the limit, or that the memory cannot hold once it is parsed."""
    size = path.stat().st_size if size is None else size
    check_size(path, LABEL_FILE_BYTES, size)
    require_memory(memory_per_byte * size, f"Reading {path.name}", remedy)


def check_classes(count: int) -> None:
    """Refuse more classes than the limit."""
    if count > MOST_CLASSES:
        raise ValueError(
            f"there are {count:,} classes, and the limit is {MOST_CLASSES:,}. "
            "Do the labels hold captions or numbers in place of tags?"
        )
