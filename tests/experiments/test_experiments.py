import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from c2i import Collection, Tagger, compare, read_collection
from c2i.experiments.annotation import annotation_split
from c2i.experiments.crowded_images import joined_scorer
from c2i.experiments.explanation_checks import weight_on_object
from c2i.models import C2I, I2C, LC2IL1
from c2i_core.folds import stratified_folds


@given(st.integers(0, 10**6), st.integers(2, 6))
def test_folds_partition_the_images_and_keep_groups_whole(seed, n_folds):
    rng = np.random.default_rng(seed)
    labels, groups = rng.random((40, 4)) < 0.2, rng.integers(0, rng.integers(10, 60), 40)
    folds = stratified_folds(labels, n_folds, groups=groups, random_state=seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(40))
    for train, test in folds:
        assert len(test) == 40 - len(train) > 0
        assert not set(groups[train]) & set(groups[test])


def test_folds_are_seeded_and_share_out_rare_labels():
    labels = np.random.default_rng(0).random((300, 8)) < np.geomspace(0.03, 0.5, 8)
    first, again, other = (stratified_folds(labels, 5, random_state=seed) for seed in (0, 0, 1))
    assert np.ptp([labels[test].sum(axis=0) for _, test in first], axis=0).max() <= 2
    assert first[0][1].tolist() == again[0][1].tolist() != other[0][1].tolist()


@pytest.mark.filterwarnings("ignore::c2i.models.base.EmptyClassWarning")
def test_compare_equals_fitting_by_hand_through_any_wrapper(planted):
    bags, labels = planted
    known, groups = np.random.default_rng(0).random(labels.shape) < 0.85, np.arange(24) // 2
    methods = {
        "plain": LC2IL1(),
        "pipeline": make_pipeline(FunctionTransformer(), LC2IL1()),
        "search": GridSearchCV(LC2IL1(), {"l2": [0.0]}, cv=GroupKFold(2), error_score="raise"),
    }
    cv = [(np.arange(18), np.arange(18, 24))]
    result = compare(methods, bags, labels, cv=cv, groups=groups, known=known, classes=list("abc"))
    model = LC2IL1().fit(bags[:18], labels[:18], groups=groups[:18], known=known[:18])
    for name in methods:
        assert_array_equal(result.scores.loc[name, 0], model.decision_function(bags[18:]))
    assert_allclose(result.summary["map"], model.score(bags[18:], labels[18:], known=known[18:]))
    assert result.per_class.index.tolist() == list("abc")


def test_compare_takes_any_estimator_but_never_hides_unknown_labels_from_it(planted):
    bags, labels = planted
    vectors = np.array([bag.sum(axis=0) for bag in bags])
    methods = {"probe": OneVsRestClassifier(LogisticRegression())}
    assert compare(methods, vectors, labels, cv=2).summary.loc["probe", "map"] > 0.8
    with pytest.raises(ValueError, match="probe takes no `known`"):
        compare(methods, vectors, labels, known=~np.eye(24, 3, dtype=bool))


def test_a_split_through_a_group_is_refused(planted):
    with pytest.raises(ValueError, match="tests image 11"):
        compare(
            {"C2I": C2I()}, *planted, cv=[(range(11), range(11, 24))], groups=np.arange(24) // 2
        )


@pytest.mark.parametrize("model", [I2C(), C2I(), LC2IL1()], ids=repr)
def test_crowding_scores_equal_those_of_really_joined_bags(planted, model):
    bags, labels = planted
    model.fit(bags[6:], labels[6:])
    teams = np.array([[0, 1, 2], [5, 3, 0]])
    joined = [np.vstack([bags[i] for i in team]) for team in teams]
    expected = model.decision_function(joined)[:, 1]
    assert_allclose(joined_scorer(model, bags[:6], 1)(teams), expected, rtol=1e-3, atol=1e-4)


def test_weight_on_object_agrees_with_the_explanations(scenes):
    left = np.zeros((154, 204), bool)
    left[:, :100] = True
    photos = Collection(scenes.paths, ["x"], scenes.labels[:, :1], regions=lambda _: {"x": left})
    tagger = Tagger(features="sift", model="lc2i-l1", calibrate=False).fit(photos[1:])
    matches = tagger.explain(photos.paths[0], "x").matches
    weights = [match.weight for match in matches]
    shares = weight_on_object(tagger, photos[1:], photos[0]).loc["x"]
    for column, box in ("kept patches", "source_box"), ("their matches", "box"):
        on_left = [getattr(match, box)[0] + 12 < 100 for match in matches]
        assert shares[column] == pytest.approx(np.average(on_left, weights=weights))
    assert shares["any patch"] == pytest.approx(9 / 19)


def test_a_tables_split_never_cuts_a_group(make_photos):
    folder = make_photos("a.png", "b.png", "c.png")
    rows = "image,tags,group,split\na,x,1,train\nb,x,1,test\nc,x,2,test\n"
    (folder / "tags.csv").write_text(rows, "utf-8")
    photos = read_collection(folder)
    assert [path.name for path in annotation_split(photos)[1].paths] == ["c.png"]
    assert any("never tested: b.png" in problem for problem in photos.problems)
