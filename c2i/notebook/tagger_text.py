"""What the report and notebook 6 both say of a tagger and its photos."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from c2i.labels.tables.predictions import NO_TAG, UNREADABLE, classes_of
from c2i.markup.cards import Card, cards, photo_card
from c2i.markup.text import Text, caution, say, table
from c2i.notebook.examples import source_note
from c2i.photos.collection import Collection, class_index, photo_names
from c2i.runtime.formulas import from_cell, write_csv
from c2i.runtime.wording import counted, shortened, skipped_files
from c2i.tagger import Evaluation, Tagger, verdicts

__all__ = [
    "class_counts",
    "doubtful_labels",
    "doubts_table",
    "first_tags",
    "held_out_table",
    "photo_to_explain",
    "reading_notes",
    "saved_model_table",
    "split_warning",
    "tag_accuracy",
    "unchecked_notice",
    "worst_errors",
]

MOST_ROWS = 1000  # Of a table with a row per class.
_SHOWN, _LISTED = 4, 10  # Photos in a row of cards, and doubts in a table.
_TRIED = 20  # Labelled photos, in the search for one that gets its tag.


def reading_notes(photos: Collection) -> list[str]:
    """Return remarks on the collection's labels, and on the files that were skipped."""
    return [*source_note(photos), *map(shortened, photos.problems), *skipped_files(photos.skipped)]


def class_counts(photos: Collection) -> Text:
    """Tabulate how many photos have each class, lack it, and are not labelled for it."""
    masks = {
        "with it": photos.labels,
        "without it": photos.known & ~photos.labels,
        "unknown": ~photos.known,
    }
    counts = {title: mask.sum(axis=0) for title, mask in masks.items()}
    return table(pd.DataFrame(counts, pd.Index(photos.classes, name="photos")), "d")


def saved_model_table(tagger: Tagger) -> Text:
    """Tabulate a tagger's verdicts, cross-validated figures and thresholds, the weakest first."""
    quality, words = tagger.quality(), verdicts.verdicts(tagger)
    percentages = quality["precision"].map("{:.0%}".format, "ignore")
    rows = pd.DataFrame(
        {
            "precision": verdicts.stated_precision(quality, percentages),
            "recall": quality["recall"],
            "verdict": verdicts.why_never_given(quality).fillna(words),
            "threshold": quality["threshold"],
            "photos": quality["photos"],
        }
    )
    f1 = 2 / (1 / quality["precision"] + 1 / quality["recall"])
    order = (f1.fillna(-1) + (rows["verdict"] == verdicts.GOOD)).sort_values(kind="stable").index
    return table(rows.loc[order].head(MOST_ROWS), {"recall": ".0%", "threshold": ".2f"})


def held_out_table(result: Evaluation) -> Text:
    """Tabulate how a tagger did on held-out photos, the weakest class first."""
    quality, measured = result.tagger.quality(), result.per_class
    rows = measured[["precision", "recall"]].copy()
    if (notes := verdicts.why_never_given(quality)).notna().any():
        rows["note"] = notes.fillna("")
    rows = rows.assign(threshold=quality["threshold"], AP=measured["AP"], photos=measured["photos"])
    formats = {"precision": ".0%", "recall": ".0%", "threshold": ".2f", "AP": ".2f"}
    return table(rows.sort_values("AP", kind="stable").head(MOST_ROWS), formats)


def tag_accuracy(result: Evaluation) -> str:
    """Return a sentence with the precision and recall of the tags on held-out photos."""
    right, given, true = result.tag_counts
    if not given:
        return "It gives none of the held-out photos a tag."
    return (
        f"Of the {counted(given, 'tag')} that it gives them, {right / given:.0%} are right, "
        f"and it finds {right / max(true, 1):.0%} of the labels."
    )


def split_warning(test: Collection) -> Iterator[Text]:
    """Show a warning if the held-out photos are too few to judge a tagger by."""
    if text := verdicts.why_too_few(test):
        yield caution(text)


def unchecked_notice(tagger: Tagger) -> Iterator[Text]:
    """Show a warning if the labelled photos cannot tell how precise some tags are."""
    if text := verdicts.why_unchecked(tagger):
        yield caution(text)


def worst_errors(result: Evaluation) -> Iterator[Text]:
    """Show the held-out photos with the surest false tags and the worst-missed labels."""
    if result.errors.empty:
        yield say("No tag of a held-out photo is wrong, and no label was missed.")
    titles = {
        "missing": "The surest false tags, with the regions that counted most",
        "wrong": "The worst-missed labels",
    }
    for doubt, title in titles.items():
        explainer = result.tagger if doubt == "missing" else None
        if shown := _surest(result.errors, doubt, result.photos, result.thresholds, explainer):
            yield cards(title, shown)


def doubtful_labels(tagger: Tagger, photos: Collection) -> Iterator[Text]:
    """Count the labels that the tagger doubts, and show the photos that it is surest about."""
    doubts = tagger.doubtful_labels(None)
    wrong, missing = ((doubts["doubt"] == kind).sum() for kind in ("wrong", "missing"))
    yield say(
        "Cross-validation scores each labelled photo with a model that has not seen it. Those",
        f"scores would remove {counted(wrong, 'label')} and add {missing}.",
        "" if doubts.empty else "Many are the model's own errors, but the surest are worth a look.",
    )
    titles = {"wrong": "Labels that may be wrong", "missing": "Labels that may be missing"}
    for doubt, title in titles.items():
        if shown := _surest(doubts, doubt, photos, tagger.doubt_thresholds()):
            yield cards(title, shown)


def doubts_table(tagger: Tagger, file: Path) -> Iterator[Text]:
    """Write all the doubtful labels to a CSV file, and list the surest with their whole paths."""
    doubts = tagger.doubtful_labels(None)
    doubts["threshold"] = doubts["class"].map(tagger.doubt_thresholds())
    write_csv(file, doubts.set_index("path").round(4))
    if not doubts.empty:
        surest = doubts.head(_LISTED).set_index("path")
        yield table(surest, {"probability": ".2f", "threshold": ".2f"})
    yield say(f"Wrote {counted(len(doubts), 'doubtful label')} to {file.absolute()}")


def first_tags(predicted: Path) -> Text:
    """Show the photos with the likeliest tags in a file of `c2i tag`, the likeliest first."""
    rows = _predictions(predicted)
    surest = _of_given_tags(rows).max(axis=1).sort_values(ascending=False, kind="stable")
    photos = []
    for path in surest.index[: 2 * _SHOWN]:
        tags = _of_given_tags(rows.loc[[path]]).iloc[0].dropna().sort_values(ascending=False)
        lines = [f"{name}: {probability:.2f}" for name, probability in tags.items()]
        photos.append(photo_card(Path(path), Path(path).name, lines or [NO_TAG]))
    return cards("New photos and their tags, likeliest first", photos)


def photo_to_explain(
    photos: Collection, predicted: Path | None, label: str | None, tagger: Tagger | None = None
) -> tuple[Path, str]:
    """Return the photo and class of the likeliest tag that a file of `c2i tag` gives.

    If there is none, take the first labelled photo that `tagger` gives the class, or else the first
    that has it. With `label`, only that class is considered.
    """
    if predicted is not None:
        given = _of_given_tags(_predictions(predicted))
        pairs = (given if label is None else given[[label]]).stack().dropna()
        if not pairs.empty:
            path, name = pairs.idxmax()
            return Path(path), name
    if label is None:
        is_given = tagger.quality()["threshold"].notna().to_numpy() if tagger else True
        label = photos.classes[np.argmax((1 + photos.labels.sum(axis=0)) * is_given)]
    paths = photos[photos.labels[:, class_index(photos.classes, label)]].paths or photos.paths
    tagged = (path for path in paths[:_TRIED] if tagger and label in tagger.tag([path])[0])
    return next(tagged, paths[0]), label


def _predictions(file: Path) -> pd.DataFrame:
    """Return the rows of the photos that could be read, by their paths."""
    rows = pd.read_csv(file, converters=dict.fromkeys(["path", "tags"], from_cell))
    return rows[~rows["status"].str.startswith(UNREADABLE)].set_index("path")


def _of_given_tags(rows: pd.DataFrame) -> pd.DataFrame:
    """Return photos × classes: the probability of each tag that was given, and else NaN."""
    tags = "; " + rows["tags"] + "; "
    return pd.DataFrame(
        {
            name: rows[f"p({name})"].where(tags.str.contains(f"; {name}; ", regex=False))
            for name in classes_of(list(rows))
        }
    )


def _surest(
    doubts: pd.DataFrame,
    doubt: str,
    photos: Collection,
    thresholds: Mapping[str, float],
    explainer: Tagger | None = None,
) -> list[Card]:
    """Return the surest of one kind, with no photo twice and, if possible, no class thrice."""
    names, shown = dict(zip(photos.paths, photo_names(photos), strict=True)), []
    rows = doubts[doubts["doubt"] == doubt].drop_duplicates("path")
    rows = rows.iloc[(rows.groupby("class").cumcount() >= 2).argsort(kind="stable")[:_SHOWN]]
    for path, label, _, probability in rows.itertuples(index=False):
        matches = explainer.explain(path, label).strongest_for(3) if explainer else []
        line = verdicts.beside_threshold(label, probability, thresholds[label])
        shown.append(photo_card(Path(path), names[Path(path)], [line], [m.box for m in matches]))
    return shown
