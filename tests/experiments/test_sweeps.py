from collections import Counter

import numpy as np
import pandas as pd
import pytest

from c2i import compare
from c2i.experiments import Sweep, comparison, sweep
from c2i.experiments.comparison import joined
from c2i.models import C2I, I2C, LC2IL1, BagOfWords
from c2i.plots import sweeps
from c2i_core.folds import stratified_folds


def test_a_sweep_averages_seeds_and_refits_only_what_has_the_parameter(planted, monkeypatch):
    def counted_run(method, *arguments, run=comparison.run, **options):
        fits[type(method)] += 1
        return run(method, *arguments, **options)

    fits = Counter()
    monkeypatch.setattr(comparison, "run", counted_run)
    methods = {"BoW": BagOfWords(relative_C=1), "C2I": C2I()}
    result = sweep(methods, "n_words", [2, 8, 30], *planted, cv=2, n_seeds=2, source="planted")
    assert fits == {BagOfWords: 3 * 2 * 2, C2I: 2 * 2}
    alone = [
        compare(
            {"": BagOfWords(relative_C=1, n_words=8, random_state=s)},
            *planted,
            cv=2,
            random_state=s,
        )
        for s in (0, 1)
    ]
    maps = [own.summary["map"].item() for own in alone]
    expected = np.mean(maps), np.std(maps, ddof=1), 2
    assert tuple(result.summary.loc["8", "MAP", "BoW"]) == pytest.approx(expected)
    (ax,) = sweeps.figure(result).axes
    assert (ax.get_xlabel(), ax.get_xticks().tolist()) == ("n_words", [2, 8, 30])
    assert ax.containers[0][0].get_ydata()[1] == pytest.approx(expected[0])
    assert ax.figure.get_supxlabel() == "Mean ± standard deviation over 2 seeds. Data: planted."
    with pytest.raises(ValueError, match="none of the methods has a parameter 'n_word'"):
        sweep(methods, "n_word", [2], *planted)


@pytest.mark.parametrize(
    ("values", "scale", "places"),
    [
        (["100", "1", "10"], "log", [100, 1, 10]),
        (["0", "1", "0.01"], "linear", [0, 2, 1]),
        (["sift", "$a$"], "linear", [0, 1]),
    ],
)
def test_the_axis_suits_the_values_and_lines_part_only_where_they_differ(values, scale, places):
    rows = [
        (value, other, 0, method, "MAP", 0.5 + 0.1 * (method == "a" and other == "x"))
        for value in values
        for other in "xy"
        for method in "ab"
    ]
    runs = pd.DataFrame(rows, columns=["l2", "other", "seed", "method", "measure", "score"])
    (ax,) = sweeps.figure(Sweep(runs)).axes
    assert (ax.get_xscale(), ax.get_xticks().tolist()) == (scale, places)
    assert ax.get_legend_handles_labels()[1] == ["a, other = x", "a, other = y", "b"]


def test_comparisons_join_by_method_and_by_split(planted):
    methods, splits = {"I2C": I2C(), "C2I": C2I()}, stratified_folds(planted[1], 2)
    whole = compare(methods, *planted, cv=splits)
    parts = [compare({n: m}, *planted, cv=[split]) for split in splits for n, m in methods.items()]
    pd.testing.assert_frame_equal(joined(parts).scores, whole.scores)
    pd.testing.assert_frame_equal(joined(parts).gains("I2C"), whole.gains("I2C"))


def test_functions_are_swept_by_name(planted):
    powers = {power: lambda distances, power=power: distances**power for power in (0.5, 1.0)}
    methods, options = {"": LC2IL1(relative_C=10)}, {"cv": 2, "n_seeds": 1}
    result = sweep(methods, "distance_transform", powers, *planted, **options)
    plain = compare(methods, *planted, cv=2).summary["map"].item()
    assert result.cells.index.tolist() == ["0.5", "1"]
    assert result.summary["mean"].iloc[1] == pytest.approx(plain, abs=0.01)
    with pytest.raises(ValueError, match="a name of its own"):
        sweep(methods, "distance_transform", list(powers.values()), *planted)
