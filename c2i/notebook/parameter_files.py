"""Parameter files: YAML that `c2i report -f` and `papermill -f` both read."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from c2i.datasets.named import LOADERS
from c2i.notebook.settings import checked_settings
from c2i.runtime.files import replacing, unused_name

FORMAT = 1
_HEADING = (
    "# c2i parameters, format "  # A comment, since papermill takes every key for a parameter.
)


def read_parameter_file(path: Path) -> dict[str, Any]:
    content = path.read_bytes()
    stated = re.match(re.escape(_HEADING).encode() + rb"(\d+)", content)
    if stated and int(stated[1]) > FORMAT:
        raise ValueError(f"{path} has format {int(stated[1])}, but this c2i reads up to {FORMAT}")
    try:
        values = yaml.safe_load(content)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict | None):
        raise ValueError(f"{path} must hold lines of the form `name: value`")
    return values or {}


def write_parameter_file(path: Path, values: Mapping[str, Any]) -> Path:
    """Returns the path written. If another file has the name, the new one gets a number."""
    plain = checked_settings(values).model_dump(mode="json", include=set(values))
    # Escaped to ASCII, because papermill reads the file in the system's own encoding.
    text = f"{_HEADING}{FORMAT}\n{yaml.safe_dump(_from_anywhere(plain), sort_keys=False)}"
    free = unused_name(path)
    with replacing(free) as partial:
        partial.write_bytes(text.encode())
    return free


def _from_anywhere(values: dict[str, Any]) -> dict[str, Any]:
    """With absolute paths, since a report seldom runs in the notebook's folder."""
    if values.get("source", "scenes") in LOADERS:
        return values
    paths = {
        name: Path(values[name]).expanduser() for name in ("source", "labels") if values.get(name)
    }
    return values | {name: str(path.absolute()) for name, path in paths.items() if path.exists()}
