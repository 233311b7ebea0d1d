"""Folders that only their user can read, and the notes in them that no shared file may hold."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from c2i.runtime.files import write_text
from c2i_core.arrays import digest


def make_private(folder: Path) -> Path:
    """Make a folder, or close an existing one to other users. Return it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(OSError):  # Some file systems have no permissions.
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
    return folder


def data_folder() -> Path:
    """Return the user's private folder for what c2i keeps beyond its cache."""
    return make_private(user_data_path("c2i"))


def write_note(topic: str, key: str, text: str = "") -> None:
    """Remember a text under a key. Nothing needs a note, so a failure is no error."""
    with suppress(OSError):
        if read_note(topic, key) != text:
            write_text(data_folder() / topic / digest(key), text)


def read_note(topic: str, key: str) -> str | None:
    """Return the text that was remembered under a key, if any."""
    try:
        return (user_data_path("c2i") / topic / digest(key)).read_text("utf-8")
    except (OSError, ValueError):
        return None
