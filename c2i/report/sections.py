"""The report's sections, each as the sentences, tables and figures that it shows."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator

import numpy as np
import pandas as pd

from c2i.datasets.collection import labelled, labelled_parts, photo_names
from c2i.datasets.split_parts import held_out_part
from c2i.datasets.wording import listed
from c2i.experiments.cells import interval, lead
from c2i.experiments.environment import environment
from c2i.notebook import annotation_text, tagger_text
from c2i.notebook.cards import Card, cards, chart
from c2i.notebook.examples import describe
from c2i.notebook.settings import Settings
from c2i.notebook.text import Text, bullets, folded, say, table, verbatim
from c2i.notebook.verdicts import MOST_ROWS, held_out_table
from c2i.plots import graph_plots, result_plots
from c2i.plots.photo_grid import evenly_spaced
from c2i.report.findings import TAGGER, Findings
from c2i.report.opening import next_steps, summary, trust
from c2i.report.saved_model import doubts, evidence, unlabelled
from c2i.report.sharing import shareable

__all__ = [
    "classes",
    "context",
    "data",
    "doubts",
    "errors",
    "evidence",
    "held_out_errors",
    "methods",
    "next_steps",
    "rerun",
    "summary",
    "trust",
    "unlabelled",
]

Section = Iterator[Text]

_PHOTOS_SHOWN, _CURVE_WIDTH = 8, 149
_WHAT_IT_IS = {
    TAGGER: "is the test model: patches of the training photos count for a class or against it.",
    "Bag of words": "is the usual baseline on the same features: SVMs on counts of patch types.",
    "Patch probe": "is a strong baseline on the same network: a linear classifier of its patches.",
    "LC2I-L1": "is the class-to-image paper's method, on its grey SIFT: C2I with learned weights.",
    "C2I": "is that paper's plain baseline, which matches each patch of a class with the photo.",
    "I2C": "matches the other way round. Notebook 5 has stronger forms of both.",
}


def data(findings: Findings) -> Section:
    """Describe the collection, show some of its photos, and list the remarks on it."""
    photos = findings.photos
    yield say(describe(photos))
    unmeasured = (
        "Too few photos with the class or without it, so left out of the MAP: "
        f"{listed(findings.unmeasured, 20)}."
    )
    notes = [unmeasured] if findings.unmeasured else []
    yield bullets(
        notes + tagger_text.reading_notes(photos),
        if_none="Every file was read, and every class could be measured.",
    )
    some = labelled(photos)
    some = some[evenly_spaced(np.arange(len(some)), _PHOTOS_SHOWN)]
    yield cards(
        "Some photos and their labels",
        (
            tagger_text.photo_card(
                path, name, [listed(np.compress(row, some.classes)) or "no label"]
            )
            for path, name, row in zip(some.paths, photo_names(some), some.labels, strict=True)
        ),
    )


def methods(findings: Findings) -> Section:
    """Compare the methods by MAP, with intervals."""
    results, (train, test) = findings.methods, findings.comparison.splits[0]
    yield _standing(findings)
    if findings.settings.protocol == "paper":
        yield say(
            "These are means over ten seeded folds, and the intervals come from their spread."
        )
    else:
        held_out = "that were held out"
        if part := held_out_part(labelled_parts(findings.photos)):
            held_out = f"that the set's own split marks as {part}"
        yield say(
            f"All methods learn from the same {len(train)} photos, and choose their settings among",
            f"them. They then rank the {len(test)} {held_out}. The intervals come from",
            "resampling those, so they ignore the variation from the choice of training photos.",
        )
    yield bullets((f"{name} {_WHAT_IT_IS[name]}" for name in results.index), if_none="")
    figure = result_plots.method_intervals(results, findings.chance)
    yield chart(figure, "Each method's MAP and its interval, as in the table below")
    counts = findings.comparison.runs.groupby("method")[["n_kept", "n_candidates"]].mean().dropna()
    cells = {
        "MAP": results["map"],
        "95% interval": results["map_low"].map("{:.3f} to ".format)
        + results["map_high"].map("{:.3f}".format),
        "Difference from the tagger (95% interval)": results[["gain", "gain_low", "gain_high"]]
        .dropna()
        .apply(lambda row: interval(*row), axis=1),
        "Patches kept": counts["n_kept"].map("{:,.0f} of ".format)
        + counts["n_candidates"].map("{:,.0f}".format),
    }
    yield table(pd.DataFrame(cells, results.index), {"MAP": ".3f"})


def classes(findings: Findings) -> Section:
    """Show the test model's results by class, and each method's curves and AP."""
    yield held_out_table(findings.held_out)
    if len(findings.held_out.per_class) > MOST_ROWS:
        yield say(f"Those are the weakest {MOST_ROWS} classes. results.json has them all.")
    if not findings.on_object.empty:
        means = findings.on_object.mean()
        yield say(
            f"Averaged over classes, {means['kept patches']:.0%} of its weight for a class lies",
            f"inside that class's mask or boxes, against {means['any patch']:.0%} for any patch.",
        )
    # The tagger's evaluation leaves out any copy of a training photo.
    paths, tested = labelled(findings.photos).paths, findings.comparison.splits[0][1]
    is_kept = pd.Index([paths[i] for i in tested]).isin(findings.held_out.photos.paths)
    scores = findings.comparison.scores
    first = {name: scores.loc[name, 0][is_kept] for name in findings.methods.index[:3]}
    legend = zip(first, result_plots.CURVE_COLOURS, strict=False)
    yield say(
        "A curve shows how precision falls as more of a class's photos are found, and AP is the",
        "area under it. The red dot marks the test model's threshold.",
        f"The curves are: {', '.join(f'{name} in {colour}' for name, colour in legend)}.",
        findings.which_classes(),
        "They show the first fold." if findings.settings.protocol == "paper" else "",
    )
    curves = (
        Card(
            result_plots.precision_recall(findings.held_out, first, label),
            f"Precision against recall for {label}",
            [label],
            _CURVE_WIDTH,
        )
        for label in findings.shown_classes
    )
    yield cards("", curves)
    precisions = findings.comparison.per_class.sort_values(TAGGER, kind="stable")
    yield folded(table(precisions.head(MOST_ROWS), ".2f"), "Each method's AP by class")


def held_out_errors(findings: Findings) -> Section:
    """Show the test model's worst errors on the held-out photos."""
    return tagger_text.worst_errors(findings.held_out)


def errors(findings: Findings) -> Section:
    """Show `held_out_errors`, and then `doubts`."""
    yield from held_out_errors(findings)
    yield from doubts(findings)


def context(findings: Findings) -> Section:
    """Show the context graph, and the annotator's scores with each metric."""
    if not (findings.task and findings.annotation):
        yield say("With a single class there is no context to show.")
        return
    task = findings.task
    if (shown := len(task.train.classes)) < (total := len(findings.photos.classes)):
        yield say(f"This section uses the {shown} commonest of the {total} classes.")
    graph = graph_plots.whole_graph(task.train_photos, findings.settings.threshold)
    yield chart(
        graph, "A graph with an arrow from each class to those it occurs with", scrolls=True
    )
    yield say(
        "The table is about another model than the tagger: the second paper's annotator, which",
        "takes a photo's tags from its nearest training photos. It is not saved. CML learns a",
        "distance for each class, like those of its neighbours in the graph. Discriminant",
        "stretches the directions that separate the classes.",
        f"Each of {len(task.test)} test photos gets its likeliest",
        f"{min(task.n_tags, len(task.train.classes))} of {len(task.train.classes)} classes.",
        "Precision and recall are means over classes, and N+",
        "counts the classes that were recalled at all.",
    )
    yield annotation_text.scores_table(findings.annotation)


def rerun(findings: Findings) -> Section:
    """Give the command that makes this report again, with all parameters and versions."""
    if (settings := shareable(findings.settings)) != findings.settings:
        yield say("The folders above your files are left out here, so give their whole paths.")
    yield verbatim(rerun_command(settings))
    facts = settings.model_dump(mode="json") | {"data fingerprint": findings.fingerprint}
    values = {name: _as_argument(value) for name, value in (facts | environment()).items()}
    yield folded(table(pd.DataFrame({"value": values}), ""), "All parameters and versions")


def rerun_command(settings: Settings) -> str:
    changed = {"source": settings.source} | settings.changed()
    options = [
        word for name, value in changed.items() for word in ("-p", name, _as_argument(value))
    ]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["c2i", "report", *options, "--out", "FOLDER"])


def _as_argument(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else str(value)


def _standing(findings: Findings) -> Text:
    score, low, high = findings.methods.loc[TAGGER, ["map", "map_low", "map_high"]]
    others = findings.methods.drop(TAGGER)
    leads = np.array([lead(*row) for row in others[["gain", "gain_low", "gain_high"]].to_numpy()])
    leads *= others["map"].round(3).to_numpy() != round(score, 3)
    ahead, behind = leads < 0, leads > 0
    sentences = {
        "It is ahead of {}.": ahead,
        "It is behind {}.": behind,
        "Its difference from {} is too small to measure on these photos.": ~ahead & ~behind,
    }
    named = pd.Series({name: f"{name} ({value:.3f})" for name, value in others["map"].items()})
    return say(
        f"On {len(findings.tested)} held-out photos the tagger reaches a MAP of {score:.3f}, with",
        f"a 95% interval of {low:.3f} to {high:.3f}. A random ranking gives {findings.chance:.3f}.",
        *(text.format(listed(named[rows])) for text, rows in sentences.items() if rows.any()),
    )
