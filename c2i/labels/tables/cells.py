"""What the headings and cells of a label table mean."""

import json
import re
from collections.abc import Sequence

import numpy as np

from c2i.labels.tags import tidy_tag

UNKNOWN = "?"
ALLOWED_CELLS = "1, 0, yes, no, x or ?"
UNKNOWN_BESIDE_TAGS = "? means not labelled, so it cannot stand beside tags"
_QUOTED = "'[^']*'|\"[^\"]*\""
# Spreadsheets write true and false in the user's language.
_YES = "1 x × ✓ ✔ y yes true wahr vrai verdadero vero waar ja oui sí"
_NO = "0 n no false falsch faux falso onwaar nein nee non"
_MEANINGS = {
    **dict.fromkeys(_YES.split(), "yes"),
    **dict.fromkeys(_NO.split(), "no"),
    **dict.fromkeys([UNKNOWN, "na", "n/a", "#n/a", "nan"], "unknown"),
    "": "blank",
}
_HEADINGS = {
    "image": "image images imagename imagepath imageid imagefile img file filename filepath path "
    "photo picture sourcefile",
    "tags": "tags tag labels label classes class keywords keyword categories category "
    "classname labelname choice choices",
    "group": "group groups",
    "split": "split",
}


def column_role(heading: str) -> str | None:
    """Return "image", "tags", "group" or "split" for a heading that means one, or else None."""
    word = re.sub(r"[\s_:*-]", "", heading).casefold()
    return next((role for role, words in _HEADINGS.items() if word in words.split()), None)


def cell_meaning(text: str) -> str | None:
    """Read a cell of a class's column as "yes", "no", "unknown" or "blank", or else None."""
    if meaning := _MEANINGS.get(text.casefold()):
        return meaning
    number = re.fullmatch(r"(\d)(?:[.,]0{0,2}|\.0+)?(?:[eE][-+]?0+)?", text)  # But not 1,000.
    return {0: "no", 1: "yes"}.get(int(number[1])) if number else None


def labels_from_meanings(meanings: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """Turn cells' meanings into `labels` and `known`, and say whether a blank was read as no."""
    # Where people write out their noes, a blank is a question left open.
    blank_is_no = not (meanings == "no").any()
    known = (meanings != "unknown") & ((meanings != "blank") | blank_is_no)
    return meanings == "yes", known, blank_is_no


def split_tags(text: str, whole: Sequence[str] = ()) -> list[str]:
    """Split a cell into tags. The names in `whole` stay whole, even if they hold a separator."""
    if (parts := _list_items(text)) is None:
        names = [rf"\s*{re.escape(n)} *(?=[,;|\n]|$)" for n in sorted(whole, key=len, reverse=True)]
        parts = re.findall("|".join([*names, r"[^,;|\n]+"]), text, re.IGNORECASE)
    return list(filter(None, map(tidy_tag, parts)))


def _list_items(text: str) -> list[str] | None:
    """Read a list, set or tuple as Python, NumPy or JSON writes it. None for other text."""
    if not re.fullmatch(r"(set|array)?[\[({].*[])}]", text, re.DOTALL):
        return None
    text = re.sub(rf"({_QUOTED})(\s*:)?", lambda m: "" if m[2] else m[1], text)  # Drop JSON's keys.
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
