"""One line of the table."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None  # The least ratio of the peer's time to ours.
    answers: str  # How well they agree.
