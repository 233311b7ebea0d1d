"""The parameters of the report and the notebooks: checking them, and their YAML files.

A notebook's parameters are its first variables. papermill adds a cell that overrides them, but it
only warns of an unknown name, and passes "false" and "1e-2" as text. So each notebook has its
variables checked as they are at that moment.

A file of format 1 holds parameters of the report. Format 2 adds `label`, the class that a widget
showed, which is a parameter of the notebooks only. In format 3, `paper_features` names the features
on which the papers' methods were tuned; before, those were always SIFT.
"""

import re
import warnings
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from itertools import dropwhile, takewhile
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from c2i.datasets.named import LOADERS
from c2i.experiments.curation import StruckPatch
from c2i.labels.choices import class_names
from c2i.photos.decoding import Margins, inside_margins
from c2i.runtime.files import replacing, unused_name
from c2i.tagger.choices import check_features_name

FORMAT = 3
_HEADING = "# c2i parameters, format "  # A comment, since papermill takes any key for a parameter.


class Settings(BaseModel):
    """The report's parameters. The defaults are those in the parameters cell of its notebook."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    source: str = "scenes"
    labels: str | None = None
    group_by: str | None = None
    gap: NonNegativeFloat = 60.0
    protocol: Literal["quick", "paper"] = "quick"
    random_state: NonNegativeInt = 0
    # The tagger.
    features: str = "auto"
    max_side: PositiveInt | None = None
    margins: Margins | None = None
    device: str | None = None
    weights: str | None = None
    strike: list[StruckPatch] = []
    # The papers' methods. None gives them the tagger's features.
    paper_features: str | None = None
    # The class-to-image paper's methods.
    patches_per_image: PositiveInt | None = 100
    C: PositiveFloat | None = None
    relative_C: PositiveFloat | None = None
    l2: NonNegativeFloat = 0.0
    solver: Literal["exact", "paper"] = "exact"
    # Annotation.
    vectors: Literal["paper", "dinov2"] | None = None
    n_classes: PositiveInt = 70
    n_tags: PositiveInt | None = None
    context_weight: NonNegativeFloat = 0.1
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.1
    dissimilar_weight: NonNegativeFloat = 0.0
    scale: PositiveFloat | None = None
    # How to read the labels, as in `read_collection`.
    image_column: str | None = None
    tags_column: str | None = None
    separator: str | None = None
    classes: list[str] | None = None
    missing: Literal["unknown", "absent"] | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _from_text(cls, value: Any, info: ValidationInfo) -> Any:
        if (
            isinstance(value, bool)
            and cls.model_fields[str(info.field_name)].annotation is not bool
        ):
            raise ValueError("it is not a yes or a no")
        if value == "None":
            return None
        if isinstance(value, str) and info.field_name in ("margins", "strike"):
            try:
                return yaml.safe_load(value)
            except yaml.YAMLError:
                raise ValueError("it should be a list in square brackets") from None
        return value

    @field_validator("classes", mode="before")
    @classmethod
    def _as_names(cls, value: Any) -> Any:
        if not isinstance(value, str) or value == "None":
            return value
        with suppress(yaml.YAMLError):
            if isinstance(names := yaml.load(value, yaml.BaseLoader), list):
                return names
        return class_names(value)

    @field_validator("features", "paper_features")
    @classmethod
    def _known_features(cls, name: Any) -> Any:
        if name is not None:
            check_features_name(name)
        return name

    @field_validator("margins")
    @classmethod
    def _leave_something(cls, margins: Margins | None) -> Margins | None:
        if margins:
            inside_margins((1, 1), margins)
        return margins

    def plain(self) -> dict[str, Any]:
        """Return all the values, as plain data."""
        return self.model_dump(mode="json")

    def changed(self) -> dict[str, Any]:
        """Return the values that are not the defaults, as plain data."""
        return self.model_dump(mode="json", exclude_defaults=True)


READING = "image_column", "tags_column", "separator", "classes", "missing"
OF_THE_SOURCE = "source", "labels", "group_by", "gap", *READING
OF_AN_EXTRACTOR = "max_side", "margins", "device", "weights"
OF_THE_CLAIMS = (
    *(*OF_THE_SOURCE, "features", *OF_AN_EXTRACTOR, "protocol", "n_splits"),
    *("max_patches", "n_classes", "n_tags", "random_state"),
)


class ClaimsSettings(Settings):
    """The parameters of the claims, which are those in `OF_THE_CLAIMS`."""

    features: str = "sift,auto"
    n_splits: PositiveInt | None = None
    max_patches: PositiveInt | None = None

    @field_validator("features", "paper_features", mode="before")
    @classmethod
    def _known_features(cls, names: Any) -> Any:
        if names is None or names == "None":
            return None
        names = names.split(",") if isinstance(names, str) else names
        names = (
            [str(name).strip() for name in names] if isinstance(names, list | tuple) else [names]
        )
        for name in names or [""]:
            check_features_name(name)
        return ",".join(dict.fromkeys(names))

    def plain(self) -> dict[str, Any]:
        """Return the values that the claims take, as plain data."""
        return self.model_dump(mode="json", include=set(OF_THE_CLAIMS))


class _NotebookSettings(ClaimsSettings):
    """The parameters of the report and the claims, and those that only some notebook takes."""

    source: str | None = None  # type: ignore[assignment]
    features: str = "auto"
    label: str | None = None
    step: PositiveInt = 1
    sweep: bool = True
    answers: str | None = None
    siglip: str | None = None
    new_photos: str | None = None
    out: str | None = None
    resume: str | None = None
    reuse: str | None = None
    scheduler: str | None = None


_NAMES = _NotebookSettings.model_fields.keys()
_PLAIN_DATA = str, int, float, list, dict, type(None)
_Checked = TypeVar("_Checked", bound=Settings)


def checked_settings(values: Mapping[str, Any]) -> Settings:
    """Check the report's parameters, and fill in the defaults.

    Text such as "1e-2" becomes a number, since that is how command lines and YAML pass it.
    """
    _refuse_unknown(values, Settings.model_fields)
    settings = _validated(Settings, values)
    if settings.C and settings.relative_C:
        raise ValueError("C and relative_C set the same thing: set one of them to None")
    return settings


def checked_claims_settings(values: Mapping[str, Any]) -> ClaimsSettings:
    """Check the parameters of the claims, and fill in the defaults."""
    _refuse_unknown(values, OF_THE_CLAIMS)
    return _validated(ClaimsSettings, values)


def origin_of(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of `open_source` among a notebook's parameters."""
    return {name: parameters[name] for name in OF_THE_SOURCE}


def checked_parameters(namespace: Mapping[str, Any], names: str | Iterable[str]) -> dict[str, Any]:
    """Return the named variables of a notebook, checked and converted from text.

    Any other value that was set between the first of them and the import of this function is taken
    for an injected parameter. It is refused, unless the notebook can ignore it without
    mislabelling its results.

    Args:
        namespace: the notebook's globals, which are left as they are.
        names: those of its parameters cell, as a list or parted by spaces. "origin" stands for all
            that `origin_of` returns.

    >>> checked_parameters({"source": "msrc", "l2": "1e-2"}, "source l2")
    {'source': 'msrc', 'l2': 0.01}
    """
    listed = names.split() if isinstance(names, str) else names
    own = [name for word in listed for name in (OF_THE_SOURCE if word == "origin" else [word])]
    if unset := [name for name in own if name not in namespace]:
        raise ValueError(f"{unset[0]} is not set: run the parameters cell first")
    # A lesson's toy runs before its parameters cell, and may use any names.
    from_cell = dropwhile(lambda name: name not in own, _set_before_imports(namespace))
    others = [name for name in from_cell if name not in own]
    return _checked(namespace, own, others)


# The last name of a parameters cell, by the first of these names that the cell sets.
_LAST_PARAMETER = {
    "protocol": "dissimilar_weight",
    "new_photos": "missing",
    "answers": "weights",
    "random_state": "random_state",
}


def check_parameters(namespace: dict[str, Any]) -> None:
    """Given a notebook's globals, refuse or convert its parameters, typed in or injected.

    By itself, papermill only warns of an unknown name, and passes "false" and "1e-2" as text.
    The parameters are the values that are set before the imports. Those after the last one of
    the notebook's own cell, which is mostly `random_state`, count as injected.
    """
    names = _set_before_imports(namespace)
    if not names:  # The imports ran first, so this is not papermill's run.
        names = list(takewhile(_is_parameter, _from_first_parameter(namespace)))
    last = next((_LAST_PARAMETER[name] for name in names if name in _LAST_PARAMETER), None)
    n_own = names.index(last) + 1 if last in names else len(names)
    # A name that is like no parameter's may be one that the reader has added to the cell.
    others = [name for name in names[n_own:] if _nearest(name, _NAMES, cutoff=0.75)]
    namespace.update(_checked(namespace, names[:n_own], others))
    if "protocol" in names:  # The report reads every setting, also those that its cell lacks.
        namespace.update({n: value for n, value in Settings() if n not in namespace})


def _is_parameter(name: str) -> bool:
    return name in _NAMES


def _from_first_parameter(names: Iterable[str]) -> list[str]:
    public = (name for name in names if not name.startswith("_"))
    return list(dropwhile(lambda name: not _is_parameter(name), public))


def _set_before_imports(namespace: Mapping[str, Any]) -> list[str]:
    """Return the names from a notebook's first parameter up to its import of the check.

    Globals stay in the order in which they were first set, so rerunning a cell changes nothing.
    """
    checks = check_parameters.__name__, checked_parameters.__name__
    return _from_first_parameter(takewhile(lambda name: name not in checks, namespace))


def _checked(namespace: Mapping[str, Any], own: list[str], others: list[str]) -> dict[str, Any]:
    """Return the checked values of `own`, and refuse or warn of those in `others`."""
    # papermill injects only plain data. The rest was imported, or has been computed since.
    injected = [name for name in others if isinstance(namespace[name], _PLAIN_DATA)]
    # All that a widget saves is known everywhere, so that one file serves every notebook.
    _refuse_unknown(injected, [*own, *Settings.model_fields, "label"])
    values = {
        name: str(value) if isinstance(value := namespace[name], PathLike) else value
        for name in filter(_is_parameter, [*own, *injected])
    }
    checked = _validated(_NotebookSettings, values)
    if "paper_features" in injected and "features" in own and _OF_A_PAPER.intersection(own):
        # A lesson on a paper has one kind of features, for which a file gives the papers'.
        injected.remove("paper_features")
        checked = checked.model_copy(
            update={"features": checked.paper_features or checked.features}
        )
    harmless = _harmless(set(own), set(others))
    advice = _WHERE_TO_STRIKE if "strike" in injected and checked.strike else ""
    for name in injected:
        if name not in harmless and getattr(checked, name) != getattr(_NotebookSettings(), name):
            raise ValueError(
                f"this notebook has no parameter {name}, so its results would not be for "
                f"{name}={values[name]!r}. Its own are: {', '.join(filter(_is_parameter, own))}"
                + advice
            )
    if injected:
        warnings.warn(f"this notebook makes no use of {', '.join(injected)}{advice}", stacklevel=3)
    return {name: getattr(checked, name) if name in values else namespace[name] for name in own}


_WHERE_TO_STRIKE = ". No patch is struck out here: give the strikes to 08_curation.ipynb"
# What each widget saves. Any notebook takes such a file, and uses the part that it has.
_WIDGETS_FILES = [
    {"relative_C", "l2", "solver", "patches_per_image"},
    {"strike", "features", "max_side", "margins", "device", "weights"},
    {"context_weight", "threshold", "dissimilar_weight", "vectors", "n_classes", "n_tags"},
]
_OF_A_PAPER = {"patches_per_image", "n_splits", "vectors"}
# The parameters of one method, and those by which a notebook shows that it runs that method.
_OF_ONE_METHOD = [
    ({"C", "relative_C", "l2", "solver", "patches_per_image"}, {"patches_per_image", "n_splits"}),
    ({"context_weight", "threshold", "dissimilar_weight", "scale", "n_tags"}, {"vectors"}),
    ({"paper_features"}, _OF_A_PAPER),
    ({"strike"}, {"features"}),
]


def _harmless(own: set[str], injected: set[str]) -> set[str]:
    """Return the names that a notebook may ignore without mislabelling its results."""
    saved = {name for names in _WIDGETS_FILES if names <= own | injected for name in names}
    origin = {*OF_THE_SOURCE[1:], "random_state"} if saved else set()
    unrelated = {name for names, signs in _OF_ONE_METHOD if not signs & own for name in names}
    return saved | origin | unrelated | {"label"}


# What the papers and other tools call some parameters.
_OTHER_WORDS = {
    "seed": "random_state",
    "lambda": "context_weight",
    "p0": "threshold",
    "gamma_d": "dissimilar_weight",
}


def _refuse_unknown(given: Iterable[str], names: Collection[str]) -> None:
    for name in given:
        if name not in names:
            nearest = _nearest(name, names)
            raise ValueError(f"there is no parameter {name!r}: did you mean {nearest}?")


def _nearest(name: str, names: Collection[str], cutoff: float = 0) -> str | None:
    """Return the one of `names` that was likeliest meant, if it is at least `cutoff` alike."""
    by_folded = {own.casefold(): own for own in names}
    by_folded |= {word: own for word, own in _OTHER_WORDS.items() if own in names}
    matches = get_close_matches(str(name).casefold(), by_folded, 1, cutoff)
    return by_folded[matches[0]] if matches else None


def _validated(kind: type[_Checked], values: Mapping[str, Any]) -> _Checked:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        name, *within = first["loc"]
        cause = first["msg"].removeprefix("Value error, ")
        place = f" (at {', '.join(map(str, within))})" if within else ""
        raise ValueError(f"{name} cannot be {values[str(name)]!r}: {cause}{place}") from None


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
    if heading and file_format < 3 and "solver" in values:  # Notebook 2's widget wrote it.
        values.setdefault("paper_features", "sift")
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
