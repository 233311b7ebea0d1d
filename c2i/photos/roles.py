"""Folders that are named for their role, such as images, masks and thumbnails."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from statistics import median

from c2i.runtime.files import is_package

_PHOTOS = r"images?|imgs?|jpegimages"
_MASKS = r"masks|segmentation(class|object)\w*|labels|annotations|trimaps|\w+visualization"
_BESIDE_PHOTOS = r"mask|label|annotation|gt|ground[ _-]?truth"  # Elsewhere these may be classes.
_LAYOUT = re.compile(rf"{_PHOTOS}|{_MASKS}|imagesets", re.IGNORECASE)
# Words in a folder's name that tell photos from labels, and not one photo from another.
_ROLES = re.compile(r"(?i)(^|[ _-])(images|jpegimages|labels|annotations)$|^(images|labels)[ _-]")
_PREVIEWS = re.compile(r"thumbs|thumbnails?|previews?|derivatives|proxies", re.IGNORECASE)
_ORIGINALS = re.compile(r"originals?( media)?|masters", re.IGNORECASE)


def is_layout_folder(name: str) -> bool:
    """Whether a folder's name says what kind of file it holds, and not what the photos show."""
    return _LAYOUT.fullmatch(name) is not None


def masks_among(names: Sequence[str]) -> set[int]:
    """Return the images that lie in a folder for masks, and are named like a photo elsewhere."""
    folders = {part for name in names for part in name.split("/")[:-1]}
    has_layout = any(re.fullmatch(_PHOTOS, name, re.IGNORECASE) for name in folders)
    words = f"{_MASKS}|{_BESIDE_PHOTOS}" if has_layout else _MASKS
    for_masks = {name for name in folders if re.fullmatch(words, name, re.IGNORECASE)}
    inside = {i for i, name in enumerate(names) if not for_masks.isdisjoint(name.split("/")[:-1])}
    if not inside:
        return inside
    stems = [name.rpartition("/")[2].rpartition(".")[0] for name in names]
    of_photos = {stem for i, stem in enumerate(stems) if i not in inside}
    return {i for i in inside if stems[i] in of_photos}


def without_roles(*parts: str) -> str:
    """Join a path without its folders' roles, so that a photo and its label file agree."""
    folders = (_ROLES.sub("", part) for part in parts[:-1])
    return "/".join(filter(None, [*folders, parts[-1]]))


class Previews:
    """Tells which folders below a root hold a program's previews of photos that lie elsewhere.

    Args:
        root: the folder that the user named.
        images_under: yields the images at any depth of a folder.
    """

    def __init__(self, root: Path, images_under: Callable[[Path], Iterable[Path]]) -> None:
        self._root, self._images_under = root, images_under
        self.are_in = lru_cache(maxsize=64)(self._are_in)

    def _are_in(self, folder: Path) -> bool:
        parts = folder.parts[len(self._root.parts) :]
        if any(map(is_package, (self._root.name, *parts))):
            return any(map(_PREVIEWS.fullmatch, parts)) or not any(map(_ORIGINALS.fullmatch, parts))
        if not any(map(_PREVIEWS.fullmatch, parts)) or not self._has_other_photos:
            return False
        return any(map(_PREVIEWS.fullmatch, parts[:-1])) or not self._is_class(folder)

    @cached_property
    def _has_other_photos(self) -> bool:
        """A data set may keep all its photos in a folder called thumbnails."""
        places = (own.parts[len(self._root.parts) : -1] for own in self._images_under(self._root))
        return not all(any(map(_PREVIEWS.fullmatch, parts)) for parts in places)

    def _is_class(self, folder: Path) -> bool:
        """Tell whether it is one of several plain folders, and its files are as large as theirs."""
        own, others = list[int](), list[int]()
        for image in self._images_under(folder.parent):
            has_role = is_layout_folder(name := image.parent.name) or _ORIGINALS.fullmatch(name)
            if has_role or image.parent.parent != folder.parent:
                return False
            (own if image.parent == folder else others).append(image.stat().st_size)
        return bool(own and others) and 2 * median(own) > median(others)
