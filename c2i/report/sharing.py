"""Keeping this machine's paths, which hold its user's name, out of a report's files."""

import os
import re
from pathlib import Path
from typing import Any

from markupsafe import escape

from c2i.datasets.named import LOADERS
from c2i.notebook.parameters import Settings
from c2i.photos.decoding import SUFFIXES
from c2i.runtime.cache import cache_folder

_PATHS = "source", "labels", "weights"
# A table of labels may name photos anywhere.
_FOLDER_OF_A_PHOTO = (
    r"""(?<![<:.])(?:file://)?(?:[A-Za-z]:|(?=/|\\\\))[/\\]+(?:[^/\\\n'"<>,]+[/\\]+)+"""
    rf"""(?=[^/\\\n'"<>,]+(?i:{"|".join(map(re.escape, sorted(SUFFIXES)))}))"""
)


def shareable(settings: Settings) -> Settings:
    """Return the settings with each absolute path cut down to its last part.

    Labels that lie within the source keep their path from there, by which they are still found.
    """
    paths = {name: path for name, path in _paths(settings).items() if _is_absolute(settings, name)}
    names = {name: path.name for name, path in paths.items()}
    source = _paths(settings)["source"]
    if "labels" in paths and paths["labels"].is_relative_to(source):
        names["labels"] = paths["labels"].relative_to(source).as_posix()
    if names.get("source") in LOADERS:
        names["source"] = f"./{names['source']}"
    return settings.model_copy(update=names)


def without_folders(value: Any, settings: Settings, *others: Path) -> Any:
    """Return texts, also nested ones, without the folders above the files that a report uses."""
    places = [*_paths(settings).values(), cache_folder(), *(path.absolute() for path in others)]
    folders = {own.parent for place in places for own in (place, place.resolve())}
    folders |= {Path.cwd(), Path.home(), Path(os.environ.get("C2I_DATA", "")).absolute()}
    starts = {f"{folder}{os.sep}" for folder in folders if folder.name}
    spellings = sorted({*starts, *(str(escape(start)) for start in starts)}, key=len, reverse=True)
    # The look-behind keeps it out of relative paths, and out of pictures in base64.
    known = "|".join(map(re.escape, spellings))
    pattern = re.compile(rf"(?<![\w+/])(?:{known}|{_FOLDER_OF_A_PHOTO})")

    def cleaned(own: Any) -> Any:
        if isinstance(own, dict):
            return {cleaned(key): cleaned(inner) for key, inner in own.items()}
        if isinstance(own, list):
            return list(map(cleaned, own))
        return pattern.sub("", own) if isinstance(own, str) else own

    return cleaned(value)


def _paths(settings: Settings) -> dict[str, Path]:
    given = {name: getattr(settings, name) for name in _PATHS}
    return {name: Path(text).expanduser().absolute() for name, text in given.items() if text}


def _is_absolute(settings: Settings, name: str) -> bool:
    return Path(getattr(settings, name)).is_absolute()
