"""The tables of docs/speed-results.md."""

import pandas as pd

from benchmarks.markdown import Tables, markdown
from benchmarks.records import load, load_peers, on_hardware


def _seconds(value: float) -> str:
    return f"{value:.0f} s" if value >= 10 else f"{value:#.2g} s"


def _times(ratio: float) -> str:
    return f"{ratio:.0f}×" if ratio >= 10 else f"{ratio:.2f}×"


def _peers() -> str:
    rows = []
    for row in load("peers", "rows").itertuples():
        ours, theirs = _seconds(row.seconds), _seconds(row.peer_seconds)
        ratio = _times(row.peer_seconds / row.seconds)
        rows.append([row.work, ours, row.peer, theirs, ratio, row.answers])
    header = ["Work", "c2i", "Peer", "Peer's time", "Speed-up", "Agreement"]
    versions = ", ".join(map(" ".join, load_peers("peers").items()))
    kernels = ", ".join(load("peers", "blas")["architecture"].dropna().unique())
    table = on_hardware("peers", markdown(header, rows))
    return f"{table} With {versions}, and BLAS kernels for {kernels}."


def _approximate() -> str:
    rows = [
        [
            row.work,
            f"{_seconds(row.exact_seconds)}, MAP {row.exact_map:.3f}",
            row.way,
            f"{_seconds(row.approximate_seconds)}, MAP {row.approximate_map:.3f}",
            _times(row.exact_seconds / row.approximate_seconds),
        ]
        for row in load("approximate", "rows").itertuples()
    ]
    header = ["Model", "Exact", "Approximation", "Approximate", "Speed-up"]
    return on_hardware("approximate", markdown(header, rows))


def _growth() -> str:
    commands = load("growth", "commands").sort_values("command", ascending=False, kind="stable")
    first = commands.groupby("command")["seconds"].first()
    rows = [
        [
            f"`{f'{row.variables} c2i'.strip()} {row.command}`",
            f"{row.photos:,}",
            _seconds(row.seconds),
            f"{row.seconds / first[row.command]:.1f}×",
            f"{row.megabytes:.0f} ({row.private:.0f}) MB",
            f"{row.disk / 1e6:.0f} MB",
            f"{row.threads:.1f}",
            row.estimate,
        ]
        for row in commands.fillna({"estimate": ""}).itertuples()
    ]
    header = ["Command", "Photos", "Time", "Growth", "Memory", "Cache", "Busy threads", "Estimate"]
    return on_hardware("growth", markdown(header, rows))


def _commands() -> str:
    rows = [
        [
            f"`c2i {row.command}`",
            row.cache,
            _seconds(row.seconds),
            "" if pd.isna(row.megabytes) else f"{row.megabytes:.0f} MB",
        ]
        for row in load("speed", "commands").itertuples()
    ]
    return markdown(["Command", "Cache", "Time", "Memory"], rows)


def _claims() -> str:
    rows = [
        [row.run, _seconds(row.seconds), f"{row.megabytes:,.0f} MB"]
        for row in load("claims-speed", "runs").itertuples()
    ]
    return on_hardware("claims-speed", markdown(["Run", "Time", "Memory"], rows))


def _notebooks() -> str:
    rows = [
        [f"`{r.notebook}`", _seconds(r.seconds)] for r in load("speed", "notebooks").itertuples()
    ]
    return on_hardware("speed", markdown(["Notebook", "Time"], rows))


def _redraws() -> str:
    rows = [
        [row.widget, f"`{row.source}`", row.changes, _seconds(row.median), _seconds(row.slowest)]
        for row in load("widgets", "redraws").itertuples()
    ]
    return on_hardware(
        "widgets", markdown(["Widget", "Data", "Changes", "Median", "Slowest"], rows)
    )


def _review_speed() -> str:
    pages = load("official-voc-review-speed", "pages")
    rows = [
        [
            f"{row.photos:,}",
            *map(_seconds, (row.page, row.slowest_page, row.answer, row.late_answer)),
            *map(_seconds, (row.usable, row.whole)),
            f"{row.private:,.0f} MB",
            f"{row.megabytes:,.0f} MB",
        ]
        for row in pages.itertuples()
    ]
    header = [
        "Photos",
        "Next page",
        "Slowest page",
        "An answer",
        "A later answer",
        "Open",
        "Ready to learn",
        "Private memory",
        "With mapped files",
    ]
    return on_hardware("official-voc-review-speed", markdown(header, rows))


def _fit_speed() -> str:
    old, new = load("official-voc-fit-speed", "fits").itertuples()
    row = [_seconds(new.seconds), _seconds(old.seconds), f"{old.seconds / new.seconds:.1f}×"]
    header = ["Fitting and calibrating", f"With release {old.version}", "Ratio"]
    return on_hardware("official-voc-fit-speed", markdown(header, [row]))


def _tagging_again() -> str:
    runs = load("tagging-again", "runs")
    rows = [
        [row.run, row.photos, _seconds(row.seconds), f"{row.seconds / runs['seconds'][0]:.1%}"]
        for row in runs.itertuples()
    ]
    header = ["`c2i tag`", "Photos", "Time", "Of the first run"]
    return on_hardware("tagging-again", markdown(header, rows))


TABLES: Tables = {
    "fit_speed": _fit_speed,
    "tagging_again": _tagging_again,
    "review_speed": _review_speed,
    "peers": _peers,
    "approximate": _approximate,
    "growth": _growth,
    "commands": _commands,
    "claims_speed": _claims,
    "notebooks": _notebooks,
    "redraws": _redraws,
}
