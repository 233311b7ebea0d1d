"""An interrupt, as from a notebook's stop button, leaves nothing half done."""

import threading

import pytest
from numpy.testing import assert_allclose

from c2i.models import Evidence
from c2i.runtime.parallel import parallel_map
from c2i_core.threads import thread_map


def workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("c2i-worker")]


def test_an_interrupt_leaves_no_worker():
    def interrupt(*_):
        raise KeyboardInterrupt

    for work in (
        lambda: parallel_map(interrupt, range(100), ""),
        lambda: thread_map(str, range(100), on_each=interrupt),
    ):
        with pytest.raises(KeyboardInterrupt) as kept:  # As a notebook keeps its last traceback.
            work()
        assert kept.traceback
        assert workers() == []


def test_an_interrupted_fit_leaves_the_model_as_it_was(planted, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    bags, labels = planted
    model, fresh = Evidence().fit(bags, labels), Evidence()
    before = model.decision_function(bags)
    with monkeypatch.context() as patch:
        patch.setattr("c2i.models.evidence.EvidenceProblem.solve", interrupt)
        for estimator in model, fresh:
            with pytest.raises(KeyboardInterrupt):
                estimator.fit([3 * bag for bag in bags], labels)
    assert_allclose(model.decision_function(bags), before)
    assert vars(fresh) == vars(Evidence())
