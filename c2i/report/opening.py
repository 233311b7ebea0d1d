"""What an owner of photos asks first: how good are the tags, and what should I do next?"""

from collections.abc import Iterator

from c2i.datasets.collection import labelled
from c2i.datasets.wording import counted, listed, shortened
from c2i.labels.answers.as_labels import BIASED
from c2i.notebook import tagger_text, verdicts
from c2i.notebook.text import Text, bullets, caution, headline, say
from c2i.report.findings import Findings

_MOST_NAMED = 8
_ADVICE = {
    verdicts.NEVER: "Label more photos with and without {}. The model never gives these tags.",
    verdicts.UNCHECKED: "To check the tags of {}, label more photos that are picked at random.",
    verdicts.FALSE_TAGS: "Check the tags of {} before you rely on them, and label the photos that "
    "get them wrongly.",
    verdicts.MISSES: "Label more photos of {}, where the model misses many. For small objects, "
    "also try a larger max_side.",
}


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
            interval = f"95% interval {low:.0%} to {high:.0%}"
            yield headline(f"{value:.0%}", f"{meaning}: {count}, {interval}.")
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

    fitted_on = f"all {findings.n_fitted} labelled photos"
    if findings.n_fitted < len(labelled(photos)):
        fitted_on = f"the {findings.n_fitted} labelled photos outside the test part"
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
    words = verdicts.verdicts(findings.tagger)
    count = counted(len(words), "class", "classes")
    if (good := (words == verdicts.GOOD).sum()) or verdicts.UNCHECKED not in set(words):
        yield say(f"The saved model is good at {good} of {count}. The weakest come first.")
    else:
        yield say("No class can be relied on yet. The weakest come first.")
    yield verdicts.saved_model_table(findings.tagger)
    yield say(
        f"Good means a precision of at least {verdicts.GOOD_PRECISION:.0%} and a recall of at",
        f"least {verdicts.GOOD_RECALL:.0%} among the labelled photos, if those are enough.",
        "A photo gets a tag when its probability reaches the class's own threshold.",
        "The figures come from cross-validation on the saved model's training photos, which also",
        "chose the thresholds, so they are a little high. Where a class is rarer than among those",
        "photos, more of its tags are wrong.",
    )


def next_steps(findings: Findings) -> Iterator[Text]:
    """Say what would improve the saved model, and how to use it."""
    words = verdicts.verdicts(findings.tagger)
    steps = [
        advice.format(listed(words.index[words == verdict], _MOST_NAMED))
        for verdict, advice in _ADVICE.items()
        if (words == verdict).any()
    ]
    if not findings.tagger.doubtful_labels(1).empty:
        steps.append("Look at the doubtful labels below, and correct those that are wrong.")
    if findings.photos.dataset is None and steps:
        steps.append("To label or correct photos by answering yes or no, run: c2i review FOLDER")
    steps.append("To tag photos, run: c2i tag model.c2i FOLDER. Add --xmp for a photo manager.")
    yield bullets(steps, if_none="")
