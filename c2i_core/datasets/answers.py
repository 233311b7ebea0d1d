"""What the cells of a label table mean."""

import re

import numpy as np

UNKNOWN = "?"
ANSWER_HINT = "1, 0, yes, no, x or ?"
_QUOTED = "'[^']*'|\"[^\"]*\""
_MEANINGS = {
    **dict.fromkeys(["1", "1.0", "1,0", "x", "y", "yes", "true"], "yes"),
    **dict.fromkeys(["0", "0.0", "0,0", "n", "no", "false"], "no"),
    UNKNOWN: "unknown",
    "": "blank",
}


def answer_of(text: str) -> str | None:
    """Under a class's heading: "yes", "no", "unknown" or "blank". None for anything else."""
    return _MEANINGS.get(text.casefold())


def from_answers(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """`labels`, `known`, and whether a blank was read as no."""
    # Where people write out their noes, a blank is a question left open.
    blank_is_no = not (answers == "no").any()
    known = (answers != "unknown") & ((answers != "blank") | blank_is_no)
    return answers == "yes", known, blank_is_no


def split_tags(text: str) -> list[str]:
    if re.fullmatch(rf"\[\s*(({_QUOTED})[\s,]*)*\]", text):  # A list, as pandas or JSON writes it.
        text = "\n".join(quoted[1:-1] for quoted in re.findall(_QUOTED, text))
    return [tag for part in re.split(r"[,;|\n]", text) if (tag := " ".join(part.split()))]
