"""The papers' claims that the report's own comparisons bear on, each with its verdict."""

from collections.abc import Iterator

import pandas as pd

from c2i.experiments.claims.statements import CLAIMS, FIRST, SECOND, TITLES, Claim
from c2i.experiments.claims.verdicts import MEASURES, verdict_on
from c2i.experiments.table_text import interval
from c2i.markup import macros
from c2i.markup.text import Text, say
from c2i.report.findings import Findings

_HTML = macros("verdicts.html")
_INTRODUCTIONS = {
    FIRST: "The first paper is {}. It measures how well a photo matches a class's patches, which "
    "is class-to-image distance (C2I). Its method, LC2I-L1, learns a weight for each patch and "
    "keeps few of them.",
    SECOND: "The second paper is {}. Its method, contextual metric learning (CML), learns a "
    "distance for each class, and tags a photo by the votes of its nearest training photos.",
}


def papers(findings: Findings) -> Iterator[Text]:
    """Name both papers, and judge those of their claims that this report has measured."""
    for paper, introduction in _INTRODUCTIONS.items():
        yield say(introduction.format(TITLES[paper]))
        gains = {claim: _gain(findings, claim) for claim in CLAIMS if claim.paper == paper}
        if measured := {claim: gain for claim, gain in gains.items() if gain is not None}:
            yield _table(findings, measured)
    yield say(
        "A claim is “not shown” if these photos give neither method a clear lead. Click on one for",
        "the paper's own words. These are only the claims whose methods this report runs anyway.",
        "To test them all, against stronger rivals and with the papers' features too, run:",
        "c2i claims FOLDER",
    )


def _gain(findings: Findings, claim: Claim) -> pd.Series | None:
    """Return the gain of the claim's method over its rival with its interval, if both were run."""
    settings, rival = findings.settings, claim.rival
    if rival == "BoW" and settings.paper_features in (None, settings.features):
        rival = "Bag of words"  # It runs on the tagger's features.
    both = {claim.method, rival}
    if claim.measure == "map" and both <= set(findings.methods.index):
        return findings.comparison.gains(rival).loc[claim.method]
    if claim.measure == "f1" and findings.annotation and both <= findings.annotation.scores.keys():
        return findings.annotation.gains(claim.rival).loc[claim.method]
    return None


def _table(findings: Findings, gains: dict[Claim, pd.Series]) -> Text:
    settings = findings.settings
    features = settings.paper_features or settings.features
    if next(iter(gains)).paper == SECOND and findings.task:
        features = findings.task.basis.features or features
    cells = {claim: (verdict_on(gain), interval(*gain)) for claim, gain in gains.items()}
    rows = [(claim, MEASURES[claim.measure].title, [own]) for claim, own in cells.items()]
    caption = f"A figure is the gain in {rows[0][1]}, with its 95% interval."
    plain = "\n".join(f"{claim.claim}: {', '.join(own)}" for claim, own in cells.items())
    return Text(_HTML.verdicts([features], rows, caption), plain)
