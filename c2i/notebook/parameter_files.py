"""Parameter files: YAML that `c2i report -f` and `papermill -f` both read.

Format 1 holds parameters of the report. Format 2 adds `label`, the class that a widget showed,
which is a parameter of the notebooks only.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from c2i.datasets.named import LOADERS
from c2i.notebook.settings import checked_settings
from c2i.runtime.files import replacing, unused_name

FORMAT = 2
# A comment, since papermill takes every key for a parameter.
_HEADING = "# c2i parameters, format "


def read_parameter_file(path: Path) -> dict[str, Any]:
    """Return the report's parameters in a file, unchecked."""
    return read_with_class(path)[0]


def read_with_class(path: Path) -> tuple[dict[str, Any], str | None]:
    """Return the report's parameters in a file, unchecked, and its class if it has one."""
    content = path.read_bytes()
    heading = re.match(re.escape(_HEADING).encode() + rb"(\d+)", content)
    file_format = int(heading[1]) if heading else 1
    if file_format > FORMAT:
        raise ValueError(f"{path} has format {file_format}, but this c2i reads up to {FORMAT}")
    try:
        values = yaml.safe_load(content)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict | None):
        raise ValueError(f"{path} must hold lines of the form `name: value`")
    values = values or {}
    # In a file that no widget wrote, `label` is likelier a slip for `labels`, and is refused later.
    label = values.pop("label", None) if file_format >= 2 else None
    return values, None if label is None else str(label)


def write_parameter_file(path: Path, values: Mapping[str, Any]) -> Path:
    """Write the report's parameters and perhaps a `label`, and return the path written.

    If another file has the name, the new one gets a number.
    """
    plain = as_saved({name: value for name, value in values.items() if name != "label"})
    if "label" in values:
        plain["label"] = str(values["label"])
    # Escaped to ASCII, because papermill reads the file in the system's own encoding.
    text = f"{_HEADING}{FORMAT}\n{yaml.safe_dump(plain, sort_keys=False)}"
    free = unused_name(path)
    with replacing(free) as partial:
        partial.write_bytes(text.encode())
    return free


def as_saved(values: Mapping[str, Any]) -> dict[str, Any]:
    """Check the report's parameters, and return them as plain data.

    Paths become absolute, since a report seldom runs in the notebook's folder.
    """
    plain = checked_settings(values).model_dump(mode="json", include=set(values))
    if plain.get("source", "scenes") in LOADERS:
        return plain
    for name in "source", "labels":
        if plain.get(name) and (path := Path(plain[name]).expanduser()).exists():
            plain[name] = str(path.absolute())
    return plain
