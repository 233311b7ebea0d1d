"""The estimators inside scikit-learn's own tools."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import average_precision_score, get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from c2i import Collection
from c2i.models import Annotator, Evidence, Exemplars, LogisticProbe, PatchProbe
from c2i_core.metric import ITML, ContextualMetric, DiscriminantMetric
from c2i_core.scoring import annotation_scores, average_precision, calibration_error

ONES_AND_TWOS = "it labels with 1 and 2, but a label is yes or no"
A_VECTOR = "it gives or expects a vector of classes, but labels are always images × classes"
BOOLEAN = "it expects predictions as integers, but they are boolean like the labels"
OF_METRICS = {
    "check_estimators_dtypes": ONES_AND_TWOS,
    "check_fit2d_1feature": ONES_AND_TWOS,
    "check_requires_y_none": "y=None is refused, but in other words than scikit-learn's",
}
OF_PROBE = OF_METRICS | {
    "check_classifier_data_not_an_array": ONES_AND_TWOS,
    "check_classifier_multioutput": BOOLEAN,
    "check_classifier_not_supporting_multiclass": A_VECTOR,
    "check_classifiers_classes": A_VECTOR,
    "check_classifiers_multilabel_output_format_predict": BOOLEAN,
    "check_classifiers_regression_target": A_VECTOR,
    "check_classifiers_train": A_VECTOR,
}
EXPECTED_FAILURES = {
    Annotator: OF_PROBE | {"check_decision_proba_consistency": A_VECTOR},
    LogisticProbe: OF_PROBE,
    **dict.fromkeys([ContextualMetric, DiscriminantMetric, ITML], OF_METRICS),
}
on_vectors = pytest.mark.parametrize("kind", [Annotator, LogisticProbe])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", EXPECTED_FAILURES)
def test_only_the_checks_with_a_reason_fail(kind):
    results = check_estimator(kind(), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert failed == set(EXPECTED_FAILURES[kind])


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    Y = rng.random((90, 3)) < 0.4
    return np.c_[2.0 * Y, np.zeros((90, 2))] + rng.normal(size=(90, 5)), Y


def test_a_search_over_a_pipeline_chooses_alike_with_routing(data):
    pipeline = make_pipeline(StandardScaler(), Annotator())
    search = GridSearchCV(pipeline, {"annotator__n_neighbors": [1, 20]}, cv=KFold(3))
    plain = clone(search).fit(*data)
    with config_context(enable_metadata_routing=True):
        routed = search.fit(*data, known=np.ones((90, 3), bool))
    assert routed.best_params_ == {"annotator__n_neighbors": 20}
    assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (plain, routed)))


def test_a_weight_counts_as_so_many_copies(data):
    (X, Y), counts = data, np.arange(90) % 3
    model = LogisticProbe().fit(X, Y)
    repeated = model.score(X.repeat(counts, axis=0), Y.repeat(counts, axis=0))
    assert model.score(X, Y, sample_weight=counts) == pytest.approx(repeated)
    assert model.score(X, Y) != pytest.approx(repeated)
    with pytest.raises(ValueError, match="sample_weight must be 90 numbers of at least 0"):
        model.score(X, Y, sample_weight=-counts)


@pytest.mark.parametrize("n_classes", [1, 2, 3])
@pytest.mark.parametrize("kind", [Annotator, LogisticProbe, Evidence, Exemplars, PatchProbe])
def test_scorers_take_the_scores_as_they_are(data, kind, n_classes):
    X = data[0] if kind in (Annotator, LogisticProbe) else data[0][:, None]
    Y = data[1][:, :n_classes]
    model = kind().fit(X[:60], Y[:60])
    scores = model.decision_function(X[60:])
    for name, metric in ("roc_auc", roc_auc_score), ("average_precision", average_precision_score):
        assert get_scorer(name)(model, X[60:], Y[60:]) == metric(Y[60:], scores) > 0.6
    assert len(model.classes_) == n_classes
    if hasattr(model, "predict"):  # scikit-learn asks for it, whichever method is named.
        folded = cross_val_predict(kind(), X, Y, cv=KFold(3), method="decision_function")
        assert_allclose(folded[60:], scores)


@on_vectors
@pytest.mark.parametrize("names", [list("vwxyz"), range(5), ["a", "b", 0, 0, 1]])
def test_features_in_another_order_are_refused(data, kind, names):
    X, Y = pd.DataFrame(data[0], columns=names), data[1]
    model = kind().fit(X, Y)
    assert_array_equal(model.decision_function(X), kind().fit(*data).decision_function(data[0]))
    with pytest.raises(ValueError, match="columns of X are in another order"):
        model.decision_function(X.iloc[:, ::-1])


@on_vectors
def test_classes_in_another_order_are_refused(data, kind):
    X, Y = data[0], pd.DataFrame(data[1], columns=list("abc"))
    turned = Y.iloc[:, ::-1]
    for call in (
        lambda: kind().fit(X, Y).score(X, turned),
        lambda: kind().fit(X, Y, known=turned),
        lambda: average_precision(Y, turned),
        lambda: annotation_scores(Y, turned),
        lambda: calibration_error(Y, turned),
        lambda: Collection(map(str, range(90)), "abc", turned),
    ):
        with pytest.raises(ValueError, match="another order: 'c' stands where 'a' should"):
            call()
