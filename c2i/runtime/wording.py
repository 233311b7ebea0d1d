"""Lists and counts as messages give them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

MOST_LISTED = 5
_LONGEST = 300


def listed(items: Iterable[str], most: int = MOST_LISTED, total: int = 0) -> str:
    """Join the first `most` items, and count the rest. Give `total` if only some are passed."""
    names = list(items)
    more = max(total, len(names)) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Write a count and its noun, such as "1 photo" or "2 photos"."""
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def digits_apart(first: float, second: float) -> int:
    """Return how many decimals, from two to five, show which of two numbers is higher."""
    return next((n for n in range(2, 6) if round(first, n) != round(second, n)), 2)


def printable(text: str) -> str:
    """Escape what no encoding can write, such as the stray bytes of a file's name."""
    return text.encode("utf-8", "backslashreplace").decode()


def remark(opening: str, items: Iterable[str]) -> list[str]:
    """One sentence that names the items, or none if there are none."""
    names = list(dict.fromkeys(items))
    return [printable(f"{opening}: {', '.join(names)}.")] if names else []


def skipped_files(reasons: Mapping[str, str]) -> list[str]:
    """Write a sentence for each reason why files were skipped."""
    names = defaultdict(list)
    for name, reason in reasons.items():
        names[reason].append(name)
    return [skipped(own, reason) for reason, own in names.items()]


def skipped(names: Iterable[str], reason: str, total: int = 0) -> str:
    """Write a sentence on the files that were skipped for one reason."""
    names = list(names)
    count = f"{max(total, len(names))} files, " if len(names) > 1 else ""
    return f"Skipped {count}{listed(names, total=total)}: {reason.rstrip('.')}."


def counts_by_reason(reasons: Iterable[str]) -> str:
    """Count the files that were skipped for each reason, the commonest first."""
    counts = Counter(reason.rstrip(".") for reason in reasons).most_common()
    return "; ".join(f"{count} × {reason}" for reason, count in counts)


def shortened(problem: str) -> str:
    """Cut a long remark short, since it may name thousands of files."""
    if len(problem) <= _LONGEST:
        return problem
    start = problem[:_LONGEST].rpartition(", ")[0] or problem[:_LONGEST]
    return f"{start} and more, which c2i inspect --json lists."
