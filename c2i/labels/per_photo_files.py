"""Label files that each belong to one photo, and bear its name."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import TypeVar

from c2i.datasets.name_lookup import PhotoNames, ambiguity, tidy_path
from c2i.datasets.wording import listed
from c2i.labels.builder import Gathering
from c2i.labels.matching import without_strays
from c2i.runtime.progress import progress

# Words in a folder's name that tell photos from labels, and not one photo from another.
_ROLES = re.compile(r"(?i)(^|[ _-])(images|jpegimages|labels|annotations)$|^(images|labels)[ _-]")

Content = TypeVar("Content")


def read_companions(
    found: Gathering,
    files: list[Path],
    read: Callable[[Path], Content],
    stated_name: Callable[[Content], str] = lambda _: "",
) -> Iterator[tuple[int, Content]]:
    """Each file's photo and content. A faulty file is skipped, and its photo stays unlabelled.

    The name that a file states comes second to its own, since renaming leaves it stale.
    """
    photos = PhotoNames([_without_roles(PurePosixPath(name)) for name in found.names])
    by_own_name = _fitting(found, files, photos)
    any_fits = any(by_own_name)
    owners: dict[int, Path] = {}
    for path, fitting in zip(progress(files, "Labels"), by_own_name, strict=True):
        try:
            content = read(path)
            stated = photos.find(tidy_path(stated_name(content)).name)
            fitting = [i for i in fitting if i in stated] or (fitting if any_fits else stated)
            if not fitting:
                raise ValueError("labels without a photo of that name and folder")
            if len(fitting) > 1:
                raise ValueError(ambiguity(path.stem, fitting, found.names))
        except (ValueError, OSError) as error:
            found.skipped[path] = str(error)
            continue
        found.used.add(path)
        if (owner := owners.setdefault(fitting[0], path)) != path:
            both = " and ".join(map(found.listing.name, (owner, path)))
            found.problems.append(f"{both} both label {found.names[fitting[0]]}; they add up.")
        yield fitting[0], content
    if not owners:
        causes = [f"{found.listing.name(path)}: {why}" for path, why in found.skipped.items()]
        raise ValueError(f"no label file could be used. {listed(causes, 3)}")


def _fitting(found: Gathering, files: list[Path], photos: PhotoNames) -> list[list[int]]:
    """By the files' paths in the photos' folder; if none fits so, by those in their own."""
    own = Path(os.path.commonpath([path.parent for path in files]))
    roots = [found.listing.root] * own.is_relative_to(found.listing.root) + [own]
    for root in roots:
        names = [_without_roles(path.relative_to(root).with_suffix("")) for path in files]
        if any(fitting := [photos.exactly(name) for name in names]):
            break  # The others belong to photos that are gone, or are a detector's own output.
        loosely = [photos.find(name) for name in names]
        if any(fitting := without_strays(photos, found.listing.root, names, loosely).fitting):
            break
    return fitting


def _without_roles(path: Path | PurePosixPath) -> str:
    return "/".join(
        filter(None, [*(_ROLES.sub("", part) for part in path.parent.parts), path.name])
    )
