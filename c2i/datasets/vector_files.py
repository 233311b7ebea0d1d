"""Files of ready-made feature vectors, each read into a table with a row per image."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import arff
import numpy as np
import pandas as pd

from c2i.labels.tables.cells import cell_meaning, column_role
from c2i.labels.tables.reading import read_rows
from c2i.runtime.text import parse_xml, read_text_file

_ROW_NAMES = {"", "id", "index", "name", "shot", "unnamed: 0"}
# The little-endian types of a row's length and of its values.
_INRIA_TYPES = {".hvecs": ("<u2", "<u2"), ".fvec": ("<i4", "<f4"), ".fvecs": ("<i4", "<f4")}

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_COMMENT = re.compile(rf"({_QUOTED})|%.*")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_WEIGHT = re.compile(r"(?<=.),?\s*\{\s*[-+.\deE]+\s*\}$")


@dataclass
class VectorTable:
    """A file's cells, and what the file itself says about its columns."""

    name: str
    cells: pd.DataFrame  # Its index says where a row stands in the file, and is named for that.
    label_columns: list[str] = field(default_factory=list)  # As far as the file itself says.
    name_columns: list[str] = field(default_factory=list)  # They tell the rows apart.
    other_columns: list[str] = field(default_factory=list)  # Neither features nor labels.
    groups: list[str] | None = None

    @property
    def plain_columns(self) -> list[str]:
        special = {*self.label_columns, *self.name_columns, *self.other_columns}
        return [name for name in self.cells if name not in special]

    def error(self, row: int, cause: str) -> ValueError:
        return ValueError(f"{self.name}, {self.cells.index.name} {self.cells.index[row]}: {cause}")


@dataclass(frozen=True)
class _Arff:
    relation: str
    names: list[str]
    text_columns: list[str]
    rows: list[list]


def read_vector_table(path: Path) -> VectorTable:
    """Read a file of vectors, in the format that its suffix names."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    if path.suffix.lower() not in _READERS:
        raise ValueError(f"{path.name} is not of a known kind: {', '.join(_READERS)}")
    table = _READERS[path.suffix.lower()](path)
    if table.cells.empty:
        raise ValueError(f"{path.name} holds no row of data")
    if len(repeated := table.cells.columns[table.cells.columns.duplicated()]):
        raise ValueError(f"{path.name}: two columns are called {repeated[0]!r}")
    return table


def read_inria(path: Path) -> np.ndarray:
    """Read one of INRIA's vector files, in which each row is its length and then its values."""
    length_type, value_type = _INRIA_TYPES[path.suffix.lower()]
    raw = path.read_bytes()
    size = np.dtype(value_type).itemsize
    length = int(np.frombuffer(raw, length_type, 1)[0]) if len(raw) >= size else 0
    if length < 1 or len(raw) % ((length + 1) * size):
        raise ValueError(f"{path.name} is cut short, or is not a {path.suffix} file")
    rows = np.frombuffer(raw, value_type).reshape(-1, length + 1)
    if len(odd := np.flatnonzero(rows.view(length_type)[:, 0] != length)):
        raise ValueError(f"{path.name}: row {odd[0] + 1} does not have {length} values like row 1")
    return rows[:, 1:].copy()


def _read_text(path: Path) -> str:
    file = read_text_file(path)
    for problem in file.problems:  # Unlike a Collection, Vectors has no list of problems.
        warnings.warn(problem, UnicodeWarning, stacklevel=5)
    return file.text


def _numbered(cells: object, columns: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(cells, columns=columns)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _matrix(values: np.ndarray, prefix: str = "") -> pd.DataFrame:
    return _numbered(values, [f"{prefix}{i}" for i in range(values.shape[1])])


def _read_inria(path: Path) -> VectorTable:
    return VectorTable(path.name, _matrix(read_inria(path)))


def read_arrays(path: Path, advice: str = "") -> dict[str, np.ndarray]:
    """Return the arrays of a .npz file, by their names in lower case. It may hold no pickle."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return {name.lower(): np.asarray(archive[name]) for name in archive.files}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        advice = f". {advice}" if advice and "allow_pickle" in str(error) else ""
        message = f"{path.name} is not an archive of plain arrays: {error}{advice}"
        raise ValueError(message) from error


def _read_npz(path: Path) -> VectorTable:
    arrays = read_arrays(path)
    X, Y = arrays.get("x", arrays.get("features")), arrays.get("y", arrays.get("labels"))
    if X is None or X.ndim != 2:
        raise ValueError(f"{path.name} needs an images × d array called X; it holds {list(arrays)}")
    if Y is None:
        return VectorTable(path.name, _matrix(X))
    if Y.ndim != 2 or len(Y) != len(X):
        raise ValueError(f"{path.name}: Y must be {len(X)} images × classes, not {Y.shape}")
    for name, shape in ("classes", Y.shape[1:]), ("known", Y.shape), ("groups", Y.shape[:1]):
        if name in arrays and arrays[name].shape != shape:
            raise ValueError(f"{path.name}: {name} must have shape {shape}: {arrays[name].shape}")
    classes = arrays.get("classes", np.arange(Y.shape[1])).astype(str).tolist()
    labels = _numbered(np.where(arrays.get("known", True), Y.astype(str), "?"), classes)
    cells = pd.concat([_matrix(X, "X column "), labels], axis=1)
    groups = arrays["groups"].astype(str).tolist() if "groups" in arrays else None
    return VectorTable(path.name, cells, classes, groups=groups)


def _read_csv(path: Path) -> VectorTable:
    def is_header(cells: list[str]) -> bool:
        return len(cells) > 1 or "tags" in map(column_role, cells)

    text = _read_text(path)
    rows = read_rows(text, path.name, is_header) or read_rows(text, path.name, bool)
    names = rows[0].cells if rows else []
    is_numbers = all(re.fullmatch(r"[-+.\deE]*\d", name) for name in names)
    if not names or (is_numbers and names != [str(i) for i in range(len(names))]):
        raise ValueError(f"{path.name} needs a first row that names its columns")
    rows = [row for row in rows[1:] if is_numbers or row.cells != names]
    if long := [row for row in rows if len(row.cells) > len(names)]:
        raise ValueError(f"{path.name}, line {long[0].line}: there are more cells than headings")
    cells = [[row[i] for i in range(len(names))] for row in rows]
    lines = pd.Index([row.line for row in rows], name="line")
    table = VectorTable(path.name, pd.DataFrame(cells, lines, names, dtype=object))
    for column, name in enumerate(names):
        role = "image" if name.casefold() in _ROW_NAMES else column_role(name)
        if role == "image" and len(rows) > 2 and all(cell_meaning(row[column]) for row in rows):
            continue  # Yes and no tell no rows apart: this is a class called "photo", say.
        if role:
            kinds = {"tags": table.label_columns, "image": table.name_columns}
            kinds.get(role, table.other_columns).append(name)
        if role == "image" and rows and rows[-1][column].casefold() in ("total", "sum"):
            raise table.error(-1, "this looks like a row of totals, not an image; remove it")
        if role == "group":
            table.groups = [row[column].casefold() or f"line {row.line}" for row in rows]
    return table


# ARFF, as Weka, Mulan and MEKA write it.


def mulan_labels(path: Path) -> list[str]:
    """Return the class names in one of Mulan's XML files."""
    try:
        root = parse_xml(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"cannot read {path.name}: {error}") from error
    if not (names := [label.get("name", "") for label in root.iterfind(".//{*}label")]):
        raise ValueError(f'{path.name} has no <label name="…"> element')
    return names


def _read_arff(path: Path) -> VectorTable:
    content = _parse_arff(_read_text(path), path.name)
    cells = _numbered(content.rows, content.names).astype(object)
    labels = _arff_labels(path, content)
    return VectorTable(path.name, cells.where(cells.notna(), "?"), labels, content.text_columns)


def _arff_labels(path: Path, content: _Arff) -> list[str]:
    """Find the label columns: Mulan has an XML file, and MEKA counts them in the relation.

    The names come first, since Weka's filters move columns and leave the count behind.
    """
    fitting = [xml for xml in path.parent.glob("*.xml") if path.stem.startswith(xml.stem)]
    xml = max(fitting, key=lambda xml: len(xml.stem), default=None)
    if not (counted := re.search(r"(?:^|[\s:])-C\s+(-?\d+)", content.relation)):
        return mulan_labels(xml) if xml else []
    with suppress(ValueError):  # Then the XML file is about something else.
        if xml and set(names := mulan_labels(xml)).issubset(content.names):
            return names
    count = int(counted[1])
    return content.names[:count] if count >= 0 else content.names[count:]


def _parse_arff(text: str, name: str) -> _Arff:
    """Read dense or sparse rows, without their instance weights. `name` is for messages."""
    lines, names, is_data = [], [], False
    for raw in text.splitlines():
        line = (_COMMENT.sub(lambda found: found[1] or "", raw) if "%" in raw else raw).strip()
        if is_data:
            line = _plain_row(line)
        elif attribute := _ATTRIBUTE.fullmatch(line):
            # The library cannot unescape a name, and cuts an integer's 0.7 down to 0.
            names.append(_unquoted(attribute[1]))
            kind = re.sub(r"(?i)^integer\b.*", "numeric", attribute[2])
            line = f"@attribute a{len(names)} {kind}"
        else:
            is_data, line = line.lower().startswith("@data"), re.sub(r"^(@\w+)\s+", r"\1 ", line)
        lines.append(line)
    try:
        content = arff.load(lines)
    except arff.ArffException as error:
        kind = " ".join(re.findall("[A-Z][a-z]+", type(error).__name__)).lower()
        raise ValueError(f"{name}, line {error.line}: {kind}") from error
    kinds = zip(names, content["attributes"], strict=True)
    texts = [column for column, (_, kind) in kinds if kind == "STRING"]
    return _Arff(content["relation"], names, texts, content["data"])


def _plain_row(line: str) -> str:
    line = _WEIGHT.sub("", line) if line.endswith("}") else line
    if line.startswith("{") or "\t" not in line:
        return line.replace("\t", " ")
    return ",".join(re.findall(rf"{_QUOTED}|[^\s,]+", line))


def _unquoted(name: str) -> str:
    return re.sub(r"\\(.)", r"\1", name[1:-1]) if re.fullmatch(_QUOTED, name) else name


_READERS: dict[str, Callable[[Path], VectorTable]] = {
    ".arff": _read_arff,
    ".csv": _read_csv,
    ".tsv": _read_csv,
    ".npz": _read_npz,
    **dict.fromkeys(_INRIA_TYPES, _read_inria),
}
