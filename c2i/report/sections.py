"""The report's sections in the page's order. Each yields its sentences, tables and figures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from c2i.experiments.annotation import DISCRIMINANT, EUCLIDEAN
from c2i.experiments.table_text import interval, lead
from c2i.labels.answers.overruling import BIASED
from c2i.markup.cards import PHOTO_SIDE, Card, cards, chart, photo_card
from c2i.markup.text import Text, bullets, caution, folded, headline, say, table
from c2i.notebook import annotation_text, tagger_text
from c2i.notebook.examples import describe
from c2i.notebook.tagger_text import MOST_ROWS
from c2i.photos.collection import class_index, held_out_part, labelled, labelled_parts, photo_names
from c2i.plots import charts, graph_plots
from c2i.plots.drawing import Picture
from c2i.plots.evidence_maps import EvidenceMap
from c2i.plots.figure import evenly_spaced
from c2i.report.findings import CONTEXTUAL, TAGGER, Findings
from c2i.report.papers import papers
from c2i.report.rerunning import how_to_rerun
from c2i.runtime.wording import counted, listed, shortened
from c2i.tagger import KeptPatch, verdicts
from c2i.tagger.calibration import tags

__all__ = [
    "classes",
    "context",
    "data",
    "doubts",
    "evidence",
    "held_out_errors",
    "methods",
    "next_steps",
    "papers",
    "rerun",
    "summary",
    "trust",
    "unlabelled",
]

_PHOTOS_SHOWN = 8
_MOST_PATCHES, _FOR, _AGAINST = 20, 7, 3  # A class with more than 20 shows only 7 and 3.
_PATCH_WIDTH, _CURVE_WIDTH = 79, 149  # In pixels of the page.
_WHAT_IT_IS = {
    TAGGER: "is the test model: patches of the training photos count for a class or against it.",
    "Bag of words": "is the usual baseline on the same features: SVMs on counts of patch types.",
    "Patch probe": "is a strong baseline on the same network: a linear classifier of its patches.",
    "LC2I-L1": "is the first paper's method: C2I with learned weights, most of which are zero.",
    "C2I": "is plain class-to-image distance, which matches each patch of a class with the photo.",
    "I2C": "is image-to-class distance, which matches the other way round.",
}
_AGAINST_THE_TAGGER = {1: "better", 0: "no clear difference", -1: "worse"}


def summary(findings: Findings) -> Iterator[Text]:
    """Say how many tags are right and how many are found, on held-out photos."""
    result, photos = findings.held_out, findings.photos
    right, given, true = result.tag_counts
    yield from tagger_text.unchecked_notice(findings.tagger)
    if photos.is_reviewed and findings.tagger.quality()["unchecked"].all():
        yield caution(f"{BIASED} That goes for every figure on this page.")
    elif given:
        for figure, count, meaning in [
            (
                "OP",
                f"{right} of {given}",
                "of the tags are right on the held-out photos (precision)",
            ),
            ("OR", f"{right} of {true}", "of the labels are found (recall)"),
        ]:
            value, low, high = result.summary.loc[figure]
            span = f"95% interval {low:.0%} to {high:.0%}"
            yield headline(f"{value:.0%}", f"{meaning}: {count}, {span}.")
    else:
        yield caution("The test model gives none of the held-out photos a tag.")
    yield from tagger_text.split_warning(result.photos)
    if findings.unmeasured:
        yield caution(
            "These figures leave out the classes that have too few photos to measure:",
            f"{listed(findings.unmeasured)}.",
        )
    if photos.dataset is None and findings.settings.features == "classic":
        yield caution("The classic features suit scenery and textures, but not objects.")
    for notice in findings.notices:
        yield caution(shortened(notice[0].upper() + notice[1:].rstrip(".") + "."))

    n_fitted = len(findings.tagger.paths_)
    fitted_on = f"all {n_fitted} labelled photos"
    if n_fitted < len(labelled(photos)):
        fitted_on = f"the {n_fitted} labelled photos outside the test part"
    yield say(
        f"These figures are from a test model, which learned from {len(result.tagger.paths_)}",
        f"photos of “{photos.name}” and then tagged {len(result.photos)} held-out ones.",
        f"The saved model, model.c2i, is fitted on {fitted_on}.",
        f"Both use {findings.settings.features} features.",
        "The saved model has also looked at the unlabelled photos, and raised the thresholds of "
        "classes that are rare among them."
        if "unlabelled_tagged" in findings.tagger.quality()
        else "",
    )
    remarks = [(len(photos.skipped), "skipped file"), (len(photos.problems), "remark")]
    if counts := [counted(count, noun) for count, noun in remarks if count]:
        yield say(f"See “The data” below for {' and '.join(counts)}.")
    yield say(
        "This page and its notebook show some of the photos, and name their files.",
        "Share them only as you would share the photos.",
    )


def trust(findings: Findings) -> Iterator[Text]:
    """Give a verdict on each class of the saved model."""
    yield say(verdicts.overall_verdict(findings.tagger), "The weakest come first.")
    yield tagger_text.saved_model_table(findings.tagger)
    yield say(verdicts.WHAT_GOOD_MEANS)


def next_steps(findings: Findings) -> Iterator[Text]:
    """Say what would improve the saved model, and how to use it."""
    steps = verdicts.advice(findings.tagger)
    if not findings.tagger.doubtful_labels(1).empty:
        steps.append("Look at the doubtful labels below, and correct those that are wrong.")
    if findings.photos.dataset is None and steps:
        steps.append("To label or correct photos by answering yes or no, run: c2i review FOLDER")
    steps.append("To tag photos, run: c2i tag model.c2i FOLDER. Add --xmp for a photo manager.")
    yield bullets(steps, if_none="")


def unlabelled(findings: Findings) -> Iterator[Text]:
    """Show what the saved model would tag in the photos that have no labels."""
    likely, photos = findings.unlabelled, findings.photos
    total = int((~photos.known.any(axis=1)).sum())
    if likely.empty:
        yield say("Every photo has labels, so there is nothing to show here.")
        return
    thresholds = findings.tagger.quality()["threshold"]
    given = likely >= thresholds
    yield say(
        f"Of {counted(total, 'photo')} without labels,"
        + (f" the saved model was tried on {len(likely)}, and" if len(likely) < total else ""),
        f"{given.any(axis=1).sum()} would get a tag. Nobody has checked these tags.",
    )
    counts = given.sum().sort_values(ascending=False, kind="stable").rename_axis("class")
    shares = pd.DataFrame({"photos tagged": counts, "share": counts / len(likely)})
    yield table(shares.head(MOST_ROWS), {"share": ".0%"})
    names, shown = dict(zip(photos.paths, photo_names(photos), strict=True)), []
    sample = likely.iloc[evenly_spaced(np.arange(len(likely)), _PHOTOS_SHOWN)]
    for (path, row), own in zip(sample.iterrows(), tags(sample, thresholds), strict=True):
        lines = [verdicts.beside_threshold(tag, row[tag], thresholds[tag]) for tag in own]
        shown.append(photo_card(Path(path), names[Path(path)], lines or ["no tag"]))
    yield cards("Some of them, with the probability of each tag", shown)


def data(findings: Findings) -> Iterator[Text]:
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
            photo_card(path, name, [listed(np.compress(row, some.classes)) or "no label"])
            for path, name, row in zip(some.paths, photo_names(some), some.labels, strict=True)
        ),
    )


def doubts(findings: Findings) -> Iterator[Text]:
    """Show the labels that the saved model's cross-validation contradicts."""
    return tagger_text.doubtful_labels(findings.tagger, findings.photos)


def held_out_errors(findings: Findings) -> Iterator[Text]:
    """Show the test model's worst errors on the held-out photos."""
    return tagger_text.worst_errors(findings.held_out)


def evidence(findings: Findings) -> Iterator[Text]:
    """Show the saved model's patches for each class, and one photo that it explains."""
    yield say(findings.which_classes())
    for label in findings.shown_classes:
        kept = findings.tagger.kept_patches(label)
        explanation = findings.tagger.explain(_example(findings, label, kept), label)
        name, shown = explanation.path.name, _strongest(kept)
        count = counted(len(kept), "patch", "patches")
        outcome = verdicts.beside_threshold(
            label, explanation.probability or 0, explanation.threshold or np.nan
        )
        photo = Picture.of_photo(explanation.path, PHOTO_SIDE)
        heated = EvidenceMap.of(explanation).on(photo)
        pictures = [
            Card(photo.flattened(), f"The photo {name}", [name]),
            Card(heated.flattened(), f"Its evidence for {label}", [outcome]),
        ]
        title = f"{label}: {count}" + (f", {len(shown)} shown" if len(shown) < len(kept) else "")
        yield cards(title, pictures)
        yield cards("", map(_patch_card, shown))


def _example(findings: Findings, label: str, kept: list[KeptPatch]) -> Path:
    """Return a middling held-out photo of the class, if possible one that gave it no patch."""
    result = findings.held_out
    column = class_index(result.photos.classes, label)
    members = np.flatnonzero(result.photos.labels[:, column])
    paths = [result.photos.paths[i] for i in members[np.argsort(result.scores[members, column])]]
    sources = {patch.source for patch in kept}
    paths = [path for path in paths if path not in sources] or paths
    return paths[(len(paths) - 1) // 2]


def _strongest(kept: list[KeptPatch]) -> list[KeptPatch]:
    """Return all the patches, or of many the strongest, with no photo twice on one side."""
    if len(kept) <= _MOST_PATCHES:
        return kept
    return _one_per_photo(kept, 1)[:_FOR] + _one_per_photo(kept[::-1], -1)[:_AGAINST]


def _one_per_photo(patches: list[KeptPatch], sign: int) -> list[KeptPatch]:
    first: dict[Path, KeptPatch] = {}
    for patch in patches:
        if sign * patch.weight > 0:
            first.setdefault(patch.source, patch)
    return list(first.values())


def _patch_card(patch: KeptPatch) -> Card:
    side = "for" if patch.weight > 0 else "against"
    description = f"A patch of {patch.source.name} that counts {side} {patch.label}"
    return Card(Picture.of_kept(patch).tile(), description, width=_PATCH_WIDTH)


def methods(findings: Findings) -> Iterator[Text]:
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
    yield say(f"The features are {findings.comparison.basis.features}.")
    yield bullets((f"{name} {_WHAT_IT_IS[name]}" for name in results.index), if_none="")
    figure = charts.method_intervals(results, findings.chance)
    yield chart(figure, "Each method's MAP and its interval, as in the table below")
    counts = findings.comparison.runs.groupby("method")[["n_kept", "n_candidates"]].mean().dropna()
    cells = {
        "MAP": results["map"],
        "95% interval": results["map_low"].map("{:.3f} to ".format)
        + results["map_high"].map("{:.3f}".format),
        "Difference from the tagger (95% interval)": results[["gain", "gain_low", "gain_high"]]
        .dropna()
        .apply(lambda row: interval(*row), axis=1),
        "Verdict against the tagger": _leads(findings).map(_AGAINST_THE_TAGGER),
        "Patches kept": counts["n_kept"].map("{:,.0f} of ".format)
        + counts["n_candidates"].map("{:,.0f}".format),
    }
    yield table(
        pd.DataFrame(cells, results.index), {"MAP": ".3f"}, findings.comparison.basis.caption
    )


def _leads(findings: Findings) -> pd.Series:
    """Return 1 for each method that is measurably ahead of the tagger, −1 if behind, or else 0."""
    others = findings.methods.drop(TAGGER)
    leads = others[["gain", "gain_low", "gain_high"]].apply(lambda row: lead(*row), axis=1)
    return leads * (others["map"].round(3) != round(findings.methods.loc[TAGGER, "map"], 3))


def _standing(findings: Findings) -> Text:
    """Say what MAP the tagger reaches, and which methods it is measurably ahead of or behind."""
    score, low, high = findings.methods.loc[TAGGER, ["map", "map_low", "map_high"]]
    others = findings.methods.drop(TAGGER)
    leads = _leads(findings)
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


def classes(findings: Findings) -> Iterator[Text]:
    """Show the test model's results by class, and each method's curves and AP."""
    yield tagger_text.held_out_table(findings.held_out)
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
    legend = zip(first, charts.CURVE_COLOURS, strict=False)
    yield say(
        "A curve shows how precision falls as more of a class's photos are found, and AP is the",
        "area under it. The red dot marks the test model's threshold.",
        f"The curves are: {', '.join(f'{name} in {colour}' for name, colour in legend)}.",
        findings.which_classes(),
        "They show the first fold." if findings.settings.protocol == "paper" else "",
    )
    curves = (
        Card(
            charts.precision_recall(findings.held_out, first, label),
            f"Precision against recall for {label}",
            [label],
            _CURVE_WIDTH,
        )
        for label in findings.shown_classes
    )
    yield cards("", curves)
    precisions = findings.comparison.per_class.sort_values(TAGGER, kind="stable")
    caption = findings.comparison.basis.caption
    yield folded(table(precisions.head(MOST_ROWS), ".2f", caption), "Each method's AP by class")


def context(findings: Findings) -> Iterator[Text]:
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
        "takes a photo's tags from its nearest training photos. It is not saved. Contextual",
        "metric learning (CML) learns a distance for each class, and keeps it close to those of",
        "the class's neighbours in the graph. Discriminant",
        "stretches the directions that separate the classes.",
        f"Each of {len(task.test)} test photos gets its likeliest",
        f"{min(task.n_tags, len(task.train.classes))} of {len(task.train.classes)} classes.",
        "Precision and recall are means over classes, and N+",
        "counts the classes that were recalled at all. A metric near the identity is nearly",
        "Euclidean. CML's distance from it depends on the vectors' scale, which is",
        f"{findings.annotation.annotators[CONTEXTUAL].metric.scale:#.2g}"
        + ("." if findings.settings.scale else ", as chosen on folds of the training photos."),
    )
    yield annotation_text.scores_table(findings.annotation)
    pairs = (CONTEXTUAL, EUCLIDEAN), (DISCRIMINANT, EUCLIDEAN), (CONTEXTUAL, DISCRIMINANT)
    yield bullets((annotation_text.verdict(findings.annotation, *own) for own in pairs), if_none="")
    others = annotation_text.differences(findings.annotation.differences())
    yield folded(others, "The differences in every measure")


def rerun(findings: Findings) -> Iterator[Text]:
    """Give the command that makes this report again, with all parameters and versions."""
    return how_to_rerun("report", findings.settings, findings.fingerprint)
