"""What the headings and cells of a label table mean."""

import json
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from c2i.datasets.limits import check_classes
from c2i.datasets.wording import printable
from c2i.runtime.memory import require_memory

UNKNOWN = "?"
ANSWER_HINT = "1, 0, yes, no, x or ?"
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
    word = re.sub(r"[\s_:*-]", "", heading).casefold()
    return next((role for role, words in _HEADINGS.items() if word in words.split()), None)


def answer_of(text: str) -> str | None:
    """Under a class's heading: "yes", "no", "unknown" or "blank". None for anything else."""
    if answer := _MEANINGS.get(text.casefold()):
        return answer
    number = re.fullmatch(r"(\d)(?:[.,]0{0,2}|\.0+)?(?:[eE][-+]?0+)?", text)  # But not 1,000.
    return {0: "no", 1: "yes"}.get(int(number[1])) if number else None


def from_answers(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """`labels`, `known`, and whether a blank was read as no."""
    # Where people write out their noes, a blank is a question left open.
    blank_is_no = not (answers == "no").any()
    known = (answers != "unknown") & ((answers != "blank") | blank_is_no)
    return answers == "yes", known, blank_is_no


def tidy_tag(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(printable(text).split()))


def split_tags(text: str, whole: Sequence[str] = ()) -> list[str]:
    """The names in `whole` stay whole, even if they hold a separator."""
    if (parts := _items(text)) is None:
        names = [rf"\s*{re.escape(n)} *(?=[,;|\n]|$)" for n in sorted(whole, key=len, reverse=True)]
        parts = re.findall("|".join([*names, r"[^,;|\n]+"]), text, re.IGNORECASE)
    return list(filter(None, map(tidy_tag, parts)))


def _items(text: str) -> list[str] | None:
    """Those of a list, set or tuple as Python, NumPy or JSON writes it. None for other text."""
    if not re.fullmatch(r"(set|array)?[\[({].*[])}]", text, re.DOTALL):
        return None
    text = re.sub(
        rf"({_QUOTED})(\s*:)?", lambda m: "" if m[2] else m[1], text
    )  # Drops JSON's keys.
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


def from_tags(
    tagged: Sequence[tuple[int, list[str]]], n_images: int
) -> tuple[dict[str, list[str]], np.ndarray, np.ndarray]:
    """Classes with their spellings, `labels` and `known`, from pairs of an image and its tags.

    Letter case is ignored, and a class takes its first spelling. An image in no pair is unknown.
    """
    spellings: dict[str, dict[str, None]] = {}
    for _, tags in tagged:
        for tag in tags:
            spellings.setdefault(tag.casefold(), {})[tag] = None
    check_classes(len(spellings))
    require_memory(6 * n_images * len(spellings), "The table of labels", "Use fewer classes.")
    columns = {key: column for column, key in enumerate(sorted(spellings))}
    labels, known = np.zeros((2, n_images, len(columns)), bool)
    for image, tags in tagged:
        labels[image, [columns[tag.casefold()] for tag in tags]] = True
        known[image] = True
    return {next(iter(spellings[key])): list(spellings[key]) for key in columns}, labels, known
