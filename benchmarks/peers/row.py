"""One line of the table."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    seconds: float
    peer: str
    peer_seconds: float
    answers: str  # How well they agree.
