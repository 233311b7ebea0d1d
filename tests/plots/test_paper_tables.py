"""The paper's tables and charts take any comparison, with the paper's figures or without."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from c2i import Collection, compare
from c2i.experiments import published
from c2i.models import C2I, I2C, LC2IL1
from c2i.plots import paper_charts, paper_tables
from c2i.plots.figure import Figure

pytestmark = pytest.mark.filterwarnings("ignore::c2i.models.EmptyClassWarning")


def pooled(classifier):
    pool = FunctionTransformer(lambda bags: np.array([bag.max(axis=0) for bag in bags]))
    return make_pipeline(pool, classifier)


def own_methods():
    grid = {"n_neighbors": [1, 3], "weights": ["distance"]}
    return {
        "$x_$ & search": pooled(GridSearchCV(KNeighborsClassifier(), grid, cv=2)),
        "logistic": pooled(OneVsRestClassifier(LogisticRegression())),
    }


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (["C=10", "C=0.1", "C=10.0"], "C: 0.1 (1×), 10 (2×)"),
        (["C=1", ""], "C: 1 (1×)"),
        (["C=1, l2=0", "C=2, l2=0", "C=2, l2=0"], "C=2, l2=0 (2×); C=1, l2=0 (1×)"),
        (["kernel=rbf", "kernel=None"], "kernel=rbf (1×); kernel=None (1×)"),
        (["C=1", "gamma=1"], "C=1 (1×); gamma=1 (1×)"),
        (["step=PCA(n_components=2)"], "step=PCA(n_components=2) (1×)"),
        (["", ""], None),
    ],
)
def test_settings_of_any_kind_are_counted(settings, expected):
    index = pd.MultiIndex.from_product([["m"], range(len(settings))], names=["method", "split"])
    chosen = paper_tables.chosen_settings(pd.DataFrame({"setting": settings}, index))
    assert chosen.get("m") == expected


@pytest.mark.parametrize("beside_the_papers", [True, False])
def test_own_methods_are_in_every_table_chart_and_file(planted, tmp_path, beside_the_papers):
    methods, paper, paper_set = own_methods(), None, None
    if beside_the_papers:
        methods |= {"C2I": C2I(), "LC2I-L1": LC2IL1(relative_C=10)}
        paper, paper_set = published.tables_1_to_4("MSRC"), "MSRC"
    result = compare(methods, *planted, cv=2, costs=True)
    figures = {
        "accuracy": paper_charts.accuracy(result, paper, paper_set),
        "costs": paper_charts.costs(result, paper, paper_set),
    }
    paper_tables.export(tmp_path, result, paper, None, {})

    assert "weights=distance" in paper_tables.chosen_settings(result.runs)["$x_$ & search"]
    baseline = "LC2I-L1" if beside_the_papers else "$x_$ & search"
    assert all(line.startswith(baseline) for line in paper_tables.standings(result))
    for number in 1, 2, 3, 4:
        numbers = pd.read_csv(tmp_path / f"table-{number}.csv")
        assert numbers["method"].tolist() == list(methods)
        assert numbers.columns.str.endswith("_paper").any() == beside_the_papers
        assert ("Paper" in (tmp_path / f"table-{number}.tex").read_text("utf-8")) == (
            beside_the_papers
        )
    for name, figure in figures.items():
        figure.save(tmp_path / f"{name}.svg")
        assert len(figure.axes[0].get_yticklabels()) == len(methods)
        assert ("paper" in (tmp_path / f"{name}.svg").read_text("utf-8")) == beside_the_papers


@pytest.mark.parametrize("with_paper", [True, False])
def test_the_sweep_has_the_papers_figures_only_on_request(planted, tmp_path, with_paper):
    swept = compare({"0.1": LC2IL1(C=0.1), "1": LC2IL1(C=1)}, *planted, cv=2)
    paper_charts.sweep(swept, with_paper=with_paper).save(tmp_path / "table-5.svg")
    paper_tables.export(tmp_path, swept, None, swept, {}, sweep_with_paper=with_paper)
    for kind in "csv", "tex", "svg":
        assert ("paper" in (tmp_path / f"table-5.{kind}").read_text("utf-8")) == with_paper
    assert not (tmp_path / "table-3.csv").exists()  # No time was measured.


def test_each_figure_is_exported_as_pdf_and_svg(planted, tmp_path):
    (figure := Figure(1, 2)).suptitle("Its title")
    result = compare({"C2I": C2I(), "I2C": I2C()}, *planted, cv=2)
    paper_tables.export(tmp_path, result, None, None, {"mine": figure})
    assert (tmp_path / "mine.pdf").read_bytes().startswith(b"%PDF")
    assert "Its title" in (tmp_path / "mine.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("dataset", "paper_set"),
    [("msrc", "MSRC"), ("voc2007", "VOC 2011"), ("scenes", None), (None, None)],
)
def test_only_the_papers_sets_and_their_stand_ins_have_published_figures(dataset, paper_set):
    photos = Collection(["a"], ["x"], [[True]])
    photos.dataset = dataset
    assert published.paper_set_of(photos) == paper_set
