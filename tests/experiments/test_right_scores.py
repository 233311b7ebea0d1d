"""A comparison never reports a stale score, or another one than a direct fit gives."""

import importlib
import sys

import numpy as np
import pytest
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from c2i import compare
from c2i.experiments.table_text import lead
from c2i.models import C2I

X = np.random.default_rng(0).normal(size=(90, 4))
LABELS = X[:, :3] + np.random.default_rng(1).normal(size=(90, 3)) / 2 > 0.4
SPLIT = [(np.arange(60), np.arange(60, 90))]
CLASSIFIERS = [
    RidgeClassifier(),
    RidgeClassifierCV(),
    make_pipeline(StandardScaler(), RidgeClassifierCV()),
    GridSearchCV(RidgeClassifier(), {"alpha": [1, 10]}),
    OneVsRestClassifier(LinearSVC()),
    MultiOutputClassifier(LogisticRegression()),
    ClassifierChain(LogisticRegression()),
    KNeighborsClassifier(),
    RadiusNeighborsClassifier(3),
    MLPClassifier((4,), solver="lbfgs", alpha=1, tol=0.01, random_state=0),
    *(own(random_state=0) for own in (DecisionTreeClassifier, ExtraTreesClassifier)),
    RandomForestClassifier(random_state=0),
]


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda own: type(own).__name__)
def test_scikit_learns_classifiers_score_as_in_a_direct_fit(classifier):
    found = compare({"it": classifier}, X, LABELS, cv=SPLIT).scores
    classifier.fit(X[:60], LABELS[:60].astype(int))
    direct = (getattr(classifier, "decision_function", None) or classifier.predict_proba)(X[60:])
    direct = np.transpose([own[:, 1] for own in direct]) if isinstance(direct, list) else direct
    np.testing.assert_allclose(found, direct, atol=1e-6)


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize("classifier", [RidgeClassifier(), KNeighborsClassifier()], ids=str)
def test_they_take_a_single_class_too(classifier):
    assert compare({"it": classifier}, X, LABELS[:, :1], cv=SPLIT).summary["map"].item() > 0.7


def test_constant_scores_are_named():
    with pytest.warns(UserWarning, match="Dummy gave constant scores.*a, b, c"):
        compare({"Dummy": DummyClassifier()}, X, LABELS, cv=SPLIT, classes=list("abc"))


ESTIMATOR = """
from sklearn.base import BaseEstimator
FITS = []
class Mine(BaseEstimator):
    def fit(self, X, y):
        FITS.append(1)
        return self
    def decision_function(self, X):
        from my_helper import SIGN
        return SIGN * X[:, :3]
"""


def test_resume_runs_again_after_an_edit_and_only_then(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(*, restart=True, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text, "utf-8")
        for name in ["my_estimator", "my_helper"] * restart:
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        (module := importlib.import_module("my_estimator")).FITS.clear()
        result = compare({"it": module.Mine()}, X, LABELS, cv=SPLIT, resume=tmp_path / "parts")
        return bool(result.summary["map"].item() > 0.6), len(module.FITS)

    assert run(my_estimator=ESTIMATOR, my_helper="SIGN = 1") == (True, 1)
    assert run() == (True, 0)
    assert run(restart=False) == (True, 0)
    assert run(my_helper="SIGN = -1") == (False, 1)
    edited = ESTIMATOR.replace("return SIGN", "return -SIGN")
    assert run(my_estimator=edited, restart=False)[0] is False  # The old code is still loaded.
    assert run() == (True, 1)
    with_setting = edited.replace("FITS = []", "FITS, SET = [], {'by': 1}").replace(
        "X[:", "SET['by'] * X[:"
    )
    assert run(my_estimator=with_setting) == (True, 1)
    sys.modules["my_estimator"].SET["by"] = -1
    assert run(restart=False) == (False, 1)


def test_a_search_never_scores_unknown_labels_as_absent(planted):
    bags, labels = planted
    known = np.random.default_rng(0).random(labels.shape) < 0.7
    search = GridSearchCV(C2I(), {"random_state": [0]}, cv=2)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        search.fit(bags, labels & known, known=known)
    with config_context(enable_metadata_routing=True):
        assert search.fit(bags, labels & known, known=known).best_score_ > 0.7


@pytest.mark.parametrize(
    ("figures", "expected"),
    [
        ((0.01, 0.002, 0.02), 1),
        ((-0.01, -0.02, -0.002), -1),
        ((0.01, 0.0004, 0.02), 0),
        ((0.0003, 0.0001, 0.0004), 0),
        ((0.01, -0.01, 0.02), 0),
        ((0.01, np.nan, np.nan), 0),
    ],
)
def test_a_lead_must_show_in_the_printed_figures(figures, expected):
    assert lead(*figures) == expected
