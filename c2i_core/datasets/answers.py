"""What the cells of a label table mean."""

import re
from collections.abc import Sequence

import numpy as np

UNKNOWN = "?"
ANSWER_HINT = "1, 0, yes, no, x or ?"
UNKNOWN_BESIDE_TAGS = "? means not labelled, so it cannot stand beside tags"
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
    columns = {key: column for column, key in enumerate(sorted(spellings))}
    labels, known = np.zeros((2, n_images, len(columns)), bool)
    for image, tags in tagged:
        labels[image, [columns[tag.casefold()] for tag in tags]] = True
        known[image] = True
    return {next(iter(spellings[key])): list(spellings[key]) for key in columns}, labels, known
