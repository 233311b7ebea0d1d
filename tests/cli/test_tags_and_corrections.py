"""What `c2i tag` hands to the owner, and what the owner hands back."""

import shutil
import warnings

import pandas as pd
import pytest

from c2i import Collection, Review, Tagger, read_collection
from tests.command_line import c2i
from tests.exiftool import keyword_lists, needs_exiftool


@pytest.fixture
def folder(scenes, tmp_path):
    (tmp_path / "new").mkdir()
    for path in scenes.paths[:6]:
        shutil.copy(path, tmp_path / "new")
    return tmp_path / "new"


@pytest.fixture(scope="module")
def model(tagger, tmp_path_factory):
    tagger.save(path := tmp_path_factory.mktemp("model") / "model.c2i")
    return path


@pytest.fixture
def tag(model, folder, tmp_path):
    shutil.copy(model, tmp_path)

    def run(*options, place=folder):
        out = tmp_path / "predicted.csv"
        result = c2i("tag", tmp_path / "model.c2i", place, "--out", out, *options)
        assert result.exit_code == 0, result.output
        return pd.read_csv(out, keep_default_na=False) if out.exists() else result.output

    return run


@needs_exiftool
def test_sidecars_hold_the_tables_tags_and_a_dry_run_lists_them(tag, folder, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    listed = tag("--xmp", "--dry-run")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    for path, tags in tag("--xmp")[["path", "tags"]].to_numpy():
        assert keyword_lists(f"{path}.xmp")[0] == sorted(tags.split("; "))
        assert f"{path}.xmp: +{tags.replace('; ', ', +')}\n" in listed
    assert all(path.read_bytes() == content for path, content in before.items())


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_answers_overrule_the_model(tag, folder, tmp_path, is_elsewhere):
    first = tag().iloc[0]
    given = first["tags"].split("; ")
    other = next(name for name in ("cat", "coffee", "rocket", "brick") if name not in given)
    table = tmp_path / "mine.csv" if is_elsewhere else None
    review = Review(folder, features="classic", answers=table)
    review.answer(given[0].upper(), {first["path"]: False})
    review.answer(other, {first["path"]: True})
    moved = shutil.move(first["path"], folder / "a.png")
    (row,) = tag(*["--answers", table] * is_elsewhere, place=moved).to_dict("records")
    assert row["tags"].split("; ") == [other, *given[1:]]


def test_min_probability_replaces_the_thresholds(tag, tagger):
    table = tag("--min-probability", 0.02)
    expected = [
        {n for n in tagger.classes_ if row[f"p({n})"] >= 0.02} for _, row in table.iterrows()
    ]
    assert [set(tags.split("; ")) for tags in table["tags"]] == expected
    assert list(map(set, tagger.tag(table["path"], min_probability=0.02))) == expected
    assert expected != list(map(set, tagger.tag(table["path"])))


def test_a_class_without_a_threshold_has_scores_to_sort_by(scenes, tag, tmp_path):
    labels = scenes.labels[:, :2].copy()
    labels[:, 1] = [i in (7, 30, 31) for i in range(len(labels))]
    tagger = Tagger(features="classic").fit(Collection(scenes.paths, ["brick", "odd"], labels))
    tagger.save(tmp_path / "model.c2i")
    table = tag("--min-probability", 0)
    assert set(table["tags"]) == {"brick"}
    assert table["score(odd)"].nunique() > 1
    assert table["score(odd)"].tolist() == pytest.approx(
        tagger.scores(table["path"])["odd"], abs=1e-4
    )


def test_only_checked_rows_are_labels(tag, folder, tmp_path):
    table, file = tag(), tmp_path / "corrected.csv"
    assert list(table)[-1] == "checked"
    for unchecked in (
        table,
        table.iloc[:, :-1],
        table.iloc[:, :-2],
        table[["path", "tags", "checked"]],
    ):
        unchecked.to_csv(file, index=False)
        with pytest.raises(ValueError, match="To accept them all"):
            read_collection(folder, labels=file)
    table[["path", "tags"]].assign(checked=["x", "", "", "x", "", ""]).to_csv(file, index=False)
    assert read_collection(folder, labels=file).known.any(axis=1).sum() == 2

    table.assign(checked=["x", "", "no", "TRUE", "ok", ""]).to_csv(file, index=False, sep=";")
    for missing in None, "absent":
        known = read_collection(folder, labels=file, missing=missing).known.any(axis=1)
        assert known.tolist() == [True, False, False, True, True, False]

    table.assign(checked="perhaps").to_csv(file, index=False)
    with pytest.raises(ValueError, match="line 2: 'perhaps' under checked"):
        read_collection(folder, labels=file)

    table.assign(**{"c2i format": 1}).iloc[:, :-1].to_csv(file, index=False)
    with warnings.catch_warnings(action="error"):
        assert read_collection(folder, labels=file).known.all()
