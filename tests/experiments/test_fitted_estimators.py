"""What `compare` gives back of the estimators that it fits."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

from c2i import Tagger, compare
from c2i.experiments import split_indices, split_photos
from c2i.features import Classic
from c2i.models import C2I, LC2IL1, EmptyClassWarning


def test_each_splits_estimator_gives_its_scores_even_when_resuming(planted, tmp_path):
    (bags, labels), methods = planted, {"L1": LC2IL1(relative_C=10)}
    assert compare(methods, bags, labels, cv=2, resume=tmp_path).estimators == {}
    result = compare(methods, bags, labels, cv=2, resume=tmp_path, return_estimators=True)
    for number, (_, test) in enumerate(result.splits):
        scores = result.estimators["L1"][number].decision_function([bags[i] for i in test])
        assert_array_equal(result.scores.loc["L1", number], scores)
    assert not hasattr(methods["L1"], "kept_")


def test_a_tagger_is_compared_on_paths(scenes):
    tagger = Tagger(features=Classic(step=40), calibrate=False)
    options = {"cv": [split_indices(scenes)], "classes": scenes.classes, "return_estimators": True}
    result = compare({"mine": tagger}, scenes.paths, scenes.labels, **options)
    (fitted,), (train, test) = result.estimators["mine"], split_photos(scenes)
    assert fitted.paths_ == train.paths
    assert result.summary["map"].item() == pytest.approx(fitted.evaluate(test).map)
    assert 0 < result.summary["kept"].item() < 1
    with pytest.raises(ValueError, match="needs paths"):
        compare({"mine": tagger}, [np.ones((2, 2))] * len(scenes), scenes.labels)


@pytest.mark.parametrize("method", [C2I(), GridSearchCV(C2I(), {"relative": [False]}, cv=2)])
def test_warnings_name_the_classes(planted, method):
    bags, labels = planted
    with pytest.warns(EmptyClassWarning, match=r"classes \['never'\]"):
        compare({"a": method}, bags, np.c_[labels, np.zeros(24)], cv=2, classes=[*"abc", "never"])
