"""What the headings and cells of a label table mean."""

import ast
import json
import re
import warnings
from collections.abc import Collection
from contextlib import suppress

import numpy as np

from c2i.labels.tags import tidy_tag

UNKNOWN = "?"
ALLOWED_CELLS = "1, 0, -1, yes, no, x or ?"
UNKNOWN_BESIDE_TAGS = "? means not labelled, so it cannot stand beside tags"
# Spreadsheets write true and false in the user's language.
_YES = "1 x × ✓ ✔ y yes true wahr vrai verdadero vero waar ja oui sí"
_NO = "0 n no false falsch faux falso onwaar nein nee non"
_MEANINGS = {
    **dict.fromkeys(_YES.split(), "yes"),
    **dict.fromkeys(_NO.split(), "no"),
    **dict.fromkeys([UNKNOWN, "na", "n/a", "#n/a", "nan"], "unknown"),
    "": "blank",
}
_NUMBERS = {"1": "yes", "0": "no", "-1": "minus"}
_HEADINGS = {
    "image": "image images imagename imagepath imageid imagefile img file filename filepath path "
    "photo picture sourcefile",
    "tags": "tags tag labels label classes class keywords keyword categories category "
    "classname labelname choice choices",
    "group": "group groups",
    "split": "split",
}

_SEPARATORS = re.compile("[,;|]")
_QUOTED = "'[^']*'|\"[^\"]*\""
# Where a record keeps its tags. Label Studio writes choices, polygonlabels and the like.
_TAG_KEY = re.compile(r".*labels?|choices?|tags?|categor(y|ies)|class(es|_?name)?|taxonomy")


def column_role(heading: str) -> str | None:
    """Return "image", "tags", "group" or "split" for a heading that means one, or else None."""
    word = re.sub(r"[\s_:*-]", "", heading).casefold()
    return next((role for role, words in _HEADINGS.items() if word in words.split()), None)


def cell_meaning(text: str) -> str | None:
    """Read a class's cell as "yes", "no", "minus", "unknown" or "blank", or else return None."""
    if meaning := _MEANINGS.get(text.casefold()):
        return meaning
    number = re.fullmatch(r"([-−]?\d)(?:[.,]0{0,2}|\.0+)?(?:[eE][-+]?0+)?", text)  # Not 1,000.
    return _NUMBERS.get(number[1].replace("−", "-")) if number else None


def settled_meanings(meanings: np.ndarray) -> np.ndarray:
    """Read the −1s of a whole table: as no, or as unknown if it says no in another way."""
    return np.where(meanings == "minus", "unknown" if (meanings == "no").any() else "no", meanings)


def labels_from_meanings(meanings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn cells' meanings into `labels` and `known`. A blank is unknown if another cell is no."""
    meanings = settled_meanings(meanings)
    blank_is_no = not (meanings == "no").any()
    return meanings == "yes", (meanings != "unknown") & ((meanings != "blank") | blank_is_no)


def split_tags(text: str, whole: Collection[str] = (), separator: str | None = None) -> list[str]:
    """Split a cell into tags. The names in `whole` stay whole, even if they hold a separator.

    A list or a record is read as such. Raise a ValueError if its tags cannot be told.
    """
    if text in whole or text.partition(";")[0] in whole:  # Even if it looks like a list.
        parts = _parted(text, whole)
    elif re.match(r"""\[[\[\s]*\{|\{\s*["'][^"']*["']\s*:""", text):
        parts = _tags_of(_parsed(text))
    elif (items := _list_items(text)) is not None:
        parts = items
    elif separator is not None:
        parts = text.split(None if separator == " " else separator)
    else:
        parts = _parted(text, whole)
    return list(filter(None, map(tidy_tag, parts)))


def _parted(text: str, whole: Collection[str]) -> list[str]:
    odd = sorted(filter(_SEPARATORS.search, whole), key=len, reverse=True)
    names = [rf"\s*{re.escape(name)} *(?=[,;|\n]|$)" for name in odd]
    return re.findall("|".join([*names, r"[^,;|\n]+"]), text, re.IGNORECASE)


def _parsed(text: str) -> object:
    for parse in json.loads, ast.literal_eval:  # pandas writes a record as Python does.
        quietly = warnings.catch_warnings(action="ignore")
        with quietly, suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return parse(text)
    raise ValueError("the cell starts like JSON, but is broken or cut short")


def _tags_of(value: object) -> list[str]:
    if isinstance(value, list):
        return [tag for item in value for tag in _tags_of(item)]
    if isinstance(value, str) or type(value) is int:
        return [str(value)]
    if isinstance(value, dict):
        keys = [key for key in value if _TAG_KEY.fullmatch(str(key).lower())]
        if not keys and len(value) == 1:
            keys = [key for key in value if isinstance(value[key], str | list)]
        if len(keys) == 1:
            return _tags_of(value[keys[0]])
    raise ValueError("the cell holds JSON, but not one list called labels, tags or choices")


def _list_items(text: str) -> list[str] | None:
    """Read a list, set or tuple as Python, NumPy or JSON writes it. None for other text."""
    if not re.fullmatch(r"(set|array)?[\[({].*[])}]", text, re.DOTALL):
        return None
    with suppress(ValueError, RecursionError):
        if all(isinstance(item, str) for item in json.loads(text)):
            return list(json.loads(text))
    quoted, rest = re.findall(_QUOTED, text), re.sub(_QUOTED, " ", text)
    rest = re.sub(r"np\.\w+|\b(set|array|nan|NaN|None|null|dtype=\w*)\b", " ", rest)
    if re.fullmatch(r"[][(){},\s\d.]*", rest):
        return list(map(_unquoted, quoted)) or re.findall(r"[\d.]+", rest)
    is_bare_list = re.fullmatch(r"\[[^][]*,[^][]*\]", text)
    return [part.strip("'\" ") for part in text[1:-1].split(",")] if is_bare_list else None


def _unquoted(quoted: str) -> str:
    try:
        return json.loads(quoted)  # It writes é as an escape.
    except ValueError:
        return quoted[1:-1]
