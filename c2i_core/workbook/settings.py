"""The report's parameters, checked before any work starts."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)


class Settings(BaseModel):
    """The defaults are those in the parameters cell of notebooks/report."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    source: str = "scenes"
    labels: str | None = None
    protocol: Literal["quick", "paper"] = "quick"
    patches_per_image: PositiveInt = 100
    C: PositiveFloat | None = None
    relative_C: PositiveFloat | None = None
    solver: Literal["exact", "paper"] = "exact"
    n_tags: PositiveInt | None = None
    random_state: NonNegativeInt = 0


def checked_settings(values: Mapping[str, Any]) -> Settings:
    """Text such as "1e-2" becomes a number, since that is how command lines and YAML pass it."""
    names = list(Settings.model_fields)
    for name in values:
        if name not in names:
            close = get_close_matches(str(name), names, 1)
            hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(names)}"
            raise ValueError(f"there is no parameter {name!r}: {hint}")
    try:
        return Settings.model_validate(
            {name: None if value == "None" else value for name, value in values.items()}
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(
            f"{first['loc'][0]} cannot be {first['input']!r}. {first['msg']}"
        ) from None


def read_parameter_file(path: Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict | None):
        raise ValueError(f"{path} must hold lines of the form `name: value`")
    return values or {}
