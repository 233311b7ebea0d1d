import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest, bootstrap
from sklearn.metrics import average_precision_score, f1_score, precision_score, recall_score

from c2i import Collection, Tagger, load_dataset
from c2i.features import Classic
from c2i.tagger.evaluation import overall_figures
from c2i_core.scoring import mean_average_precision
from tests.command_line import c2i


@pytest.fixture(scope="module")
def new():
    photos = load_dataset("scenes", n_images=90)[60:]
    # Some wrong labels, so that no figure is 1.
    labels = photos.labels ^ (np.random.default_rng(0).random(photos.labels.shape) < 0.1)
    return Collection(photos.paths, photos.classes, labels, split=["val"] * 10 + ["test"] * 20)


def test_the_figures_are_those_of_the_tags_and_scores(tagger, new):
    known = np.random.default_rng(1).random(new.labels.shape) < 0.9
    result = tagger.evaluate(Collection(new.paths, new.classes, new.labels, known=known))
    given = np.array([[name in tags for name in new.classes] for tags in tagger.tag(new)])
    assert result.precision == precision_score(new.labels[known], given[known]) < 1
    assert result.recall == recall_score(new.labels[known], given[known]) < 1
    assert result.map == pytest.approx(
        mean_average_precision(new.labels, tagger.scores(new), known=known)
    )
    assert_allclose(
        result.per_class["recall"], recall_score(new.labels & known, given & known, average=None)
    )
    assert len(result.errors) == (given != new.labels)[known].sum()


def test_the_summary_and_its_intervals_agree_with_other_libraries(tagger, new):
    result = tagger.evaluate(new)
    truth, tags, summary = new.labels, result.tags, result.summary
    cp, cr = (
        f(truth, tags, average="macro", zero_division=0) for f in (precision_score, recall_score)
    )
    expected = {
        "MAP": result.map,
        "MAP_11_point": mean_average_precision(truth, result.scores, kind="11-point"),
        "MAP_uninterpolated": average_precision_score(truth, result.scores),
        "CP": cp,
        "CR": cr,
        "CF1": 2 * cp * cr / (cp + cr),
        "OP": precision_score(truth, tags, average="micro"),
        "OR": recall_score(truth, tags, average="micro"),
        "OF1": f1_score(truth, tags, average="micro"),
    }
    assert summary["value"].to_dict() == pytest.approx(expected)
    assert_allclose(result.per_class["F1"], f1_score(truth, tags, average=None))

    counts = (truth & tags).sum(axis=1), truth.sum(axis=1)
    recall = bootstrap(
        counts, lambda a, b: a.sum() / b.sum(), paired=True, method="percentile", random_state=0
    )
    assert_allclose(summary.loc["OR", ["low", "high"]], recall.confidence_interval, atol=0.02)
    exact = binomtest((truth & tags)[:, 0].sum(), truth[:, 0].sum()).proportion_ci()
    assert_allclose(result.per_class[["recall_low", "recall_high"]].iloc[0], exact)


def test_repeated_photos_do_not_narrow_the_intervals(tagger, new):
    once, often = (tagger.evaluate(photos) for photos in (new, new[np.tile(np.arange(30), 4)]))
    assert_allclose(often.summary, once.summary)
    assert_allclose(often.per_class.drop(columns="photos"), once.per_class.drop(columns="photos"))


def test_classes_are_matched_by_name(tagger, new):
    names = [name.upper() for name in new.classes[:0:-1]]
    other = Collection(new.paths, [*names, "dog"], np.c_[new.labels[:, :0:-1], new.labels[:, 0]])
    with pytest.warns(UserWarning, match="classes") as caught:
        found = tagger.evaluate(other).per_class
    assert [str(w.message).rpartition(": ")[2] for w in caught] == ["dog", new.classes[0]]
    assert found.iloc[0].drop("photos").isna().all()
    assert found[1:].equals(tagger.evaluate(new).per_class[1:])
    with pytest.raises(ValueError, match="has any of the tagger's classes"):
        tagger.evaluate(Collection(new.paths, ["dog"], new.labels[:, :1]))
    with pytest.raises(TypeError, match="evaluate takes a Collection"):
        tagger.evaluate(new.paths)


def test_training_photos_are_left_out_and_counted(tagger):
    photos = load_dataset("scenes", n_images=70)
    with pytest.warns(UserWarning, match="left out 9 of 19 photos"):
        result = tagger.evaluate(photos[51:])
    assert (result.left_out, result.map) == (9, tagger.evaluate(photos[60:]).map)


def test_without_calibration_only_the_ranking_is_measured(scenes, new):
    result = (
        Tagger(features=Classic(step=40), model="c2i", calibrate=False).fit(scenes).evaluate(new)
    )
    assert 0 < result.map < 1
    assert np.isnan([result.precision, result.recall]).all()
    assert result.summary.dropna().index.tolist() == ["MAP", "MAP_11_point", "MAP_uninterpolated"]
    assert repr(result).endswith("on 30 photos.")


def test_the_command_measures_a_part_of_the_split(tagger, new, tmp_path):
    rows = ["image,tags,split"]
    for path, labels, part in zip(new.paths, new.labels, new.split, strict=True):
        (tmp_path / path.name).write_bytes(path.read_bytes())
        rows.append(f"{path.name},{';'.join(np.array(new.classes)[labels])},{part}")
    (tmp_path / "labels.csv").write_text("\n".join(rows), "utf-8")
    tagger.save(model := tmp_path / "model.c2i")
    output = c2i("evaluate", model, tmp_path, "--split", "test").output
    assert output.endswith(f"{tagger.evaluate(new[10:])!r}\n")

    expected, command = tagger.evaluate(new), ("evaluate", model, tmp_path)
    record = json.loads(c2i(*command, "--json", "--out", tmp_path / "out" / "figures.csv").stdout)
    assert record["summary"]["OF1"] == pytest.approx(expected.summary.loc["OF1"].to_dict())
    assert record["per_class"]["cat"]["AP"] == pytest.approx(expected.per_class["AP"]["cat"])
    table = pd.read_csv(tmp_path / "out" / "figures.csv").fillna({"class": ""})
    table = table.set_index(["class", "figure"])
    assert table.loc[("", "MAP"), "value"] == pytest.approx(expected.map)
    assert table.loc[("cat", "recall"), "low"] == pytest.approx(
        expected.per_class["recall_low"]["cat"]
    )
    for name, cause in ("labels.csv", "could be a label file"), ("a.txt", ".json or .csv"):
        assert cause in c2i(*command, "--out", tmp_path / name).output


def test_a_few_photos_without_an_error_leave_a_wide_interval(scenes):
    labels = np.c_[[True, True, True, False]]
    figures = overall_figures(Collection(scenes.paths[:4], ["a"], labels), 1.0 * labels, labels)
    exact = binomtest(3, 3).proportion_ci().low
    assert figures.to_numpy() == pytest.approx(np.tile([1, exact, 1], (9, 1)))
