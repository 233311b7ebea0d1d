import inspect
import json
import re
import shlex
import shutil
from collections import Counter
from itertools import permutations
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
import pytest
from lxml import html
from PIL import Image

from c2i import Collection, Tagger, compare, read_collection
from c2i.experiments.annotation import annotation_split
from c2i.experiments.splits import random_map, split_indices, split_photos
from c2i.features import Classic, DenseSIFT
from c2i.models import C2I, I2C, LC2IL1, Annotator, BagOfWords
from c2i.notebook.parameters import Settings, checked_settings
from c2i.report import estimate, sections, sweep
from c2i.report.measuring import Experiments, evaluate
from c2i.report.rerunning import rerun_command
from c2i.runtime.files import replace_together
from c2i_core.scoring import average_precision
from tests.command_line import AWKWARD, c2i


@pytest.fixture(scope="module")
def report(awkward_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "out {a}"
    (file := out.with_name("p.yaml")).write_text(
        "relative_C: 2e1\nrandom_state: 5\nfeatures: classic\n", "utf-8"
    )
    result = c2i("report", awkward_folder, "-f", file, "-p", "random_state", 1, "--out", out)
    assert result.exit_code == 0, result.output
    return out


@pytest.fixture(scope="module")
def small(scenes, tmp_path_factory):
    """At half their size, they have a fifth of the patches."""
    folder = tmp_path_factory.mktemp("small")
    for path in scenes.paths:
        with Image.open(path) as photo:
            photo.reduce(2).save(folder / path.name)
    return Collection([folder / path.name for path in scenes.paths], scenes.classes, scenes.labels)


def quick(**values):
    """With C given, LC2I-L1 is fitted once."""
    return Settings(features="classic", relative_C=10, **values)


def results_in(folder):
    return json.loads((folder / "results.json").read_bytes())


def rendered(findings):
    """The text of all sections, and their HTML."""
    parts = [part for name in sections.__all__ for part in getattr(sections, name)(findings)]
    return "\n".join(part.plain for part in parts), "".join(part.html for part in parts)


def test_the_page_stands_alone_and_shows_names_as_text(report):
    page, results = (report / "report.html").read_text("utf-8"), results_in(report)
    assert f"{results['methods']['Tagger']['map']:.3f}" in page
    opening = page[: page.index("<h2")]
    assert all(words in opening for words in ("tags are right", "are found", "Too few photos"))
    assert "MAP" not in opening
    pictures = re.findall("<img [^>]*>", page)
    assert len(pictures) > 20
    assert all(re.search(r" alt=[\"'](?!No description)\w", picture) for picture in pictures)
    for expected in "&lt;script&gt;", "Skipped broken.jpg", "left out of the MAP: rare":
        assert expected in page
    assert not re.search(
        r"<script|<link|(src|href)=\"(?!data:|#)|c2i_core|c2i\.report|c2i-running", page
    )
    assert "c2i-running" not in nbformat.writes(nbformat.read(report / "report.ipynb", 4))


@pytest.fixture(scope="module")
def by_hand(awkward_folder):
    """The report's held-out photos, and its test model, fitted without the report."""
    train, test = split_photos(read_collection(awkward_folder), 1)
    with pytest.warns(UserWarning, match="rare"):
        return test, Tagger(features="classic", random_state=1).fit(train)


def test_the_figures_are_the_default_taggers_on_held_out_photos(report, by_hand):
    results, (test, tagger) = results_in(report), by_hand
    assert (results["parameters"]["relative_C"], results["parameters"]["random_state"]) == (20, 1)
    assert list(results["methods"]) == ["Tagger", "Bag of words", "LC2I-L1", "C2I", "I2C"]
    precisions = average_precision(test.labels, tagger.scores(test))
    expected = dict(zip(test.classes, precisions, strict=True))
    del expected["rare"]
    assert results["methods"]["Tagger"]["average_precision"] == pytest.approx(expected)


def text_of(element):
    return " ".join(" ".join(element.itertext()).split())


def table_with(page, heading):
    """The one table with this column, as the text of each row's cells by their headings."""
    (table,) = page.xpath(f'//table[thead//th[normalize-space()="{heading}"]]')
    _, *headings = map(text_of, table.xpath("thead/tr[1]/th"))
    rows = ([text_of(cell) for cell in row] for row in table.xpath("tbody/tr"))
    return {name: dict(zip(headings, cells, strict=True)) for name, *cells in rows}


def figures_in(text):
    return [float(figure) for figure in re.findall(r"[-+]?\d+\.\d+", text.replace("−", "-"))]


def test_the_contents_lead_to_every_section(report):
    page = html.fromstring((report / "report.html").read_bytes())
    links = [(link.get("href"), text_of(link)) for link in page.xpath("//nav//a")]
    assert links == [(f"#{own.get('id')}", text_of(own)) for own in page.xpath("//h2")]
    assert len(dict(links)) == len(links) > 10


def test_each_verdict_follows_from_its_interval(report):
    page = html.fromstring((report / "report.html").read_bytes())
    assert all(words in text_of(page) for words in ("Wang", "Liu", "contextual metric learning"))
    methods, claims = (
        results_in(report)["methods"],
        page.xpath("//table[@class='verdicts']/tbody/tr"),
    )
    gains = {text_of(row.find(".//summary")): figures_in(text_of(row[1]))[0] for row in claims}
    gain = methods["LC2I-L1"]["map"] - methods["C2I"]["map"]
    assert gains["LC2I-L1 is more accurate than plain C2I"] == pytest.approx(gain, abs=0.00051)
    assert len(gains) == 5
    for _, cell in claims:
        _, low, high = figures_in(text_of(cell))
        assert cell[0].text == (
            "holds" if low > 0 else "does not hold" if high < 0 else "not shown"
        )
    for row in list(table_with(page, "Patches kept").values())[1:]:
        _, low, high = figures_in(row["Difference from the tagger (95% interval)"])
        verdict = "better" if low > 0 else "worse" if high < 0 else "no clear difference"
        assert row["Verdict against the tagger"] == verdict


def test_the_pages_tables_hold_the_figures_of_results_json(report):
    page, results = html.fromstring((report / "report.html").read_bytes()), results_in(report)
    methods, per_class = table_with(page, "Patches kept"), table_with(page, "LC2I-L1")
    assert list(methods) == list(results["methods"])
    for name, result in results["methods"].items():
        keys = ["map", "map_low", "map_high"]
        keys += [] if name == "Tagger" else ["gain", "gain_low", "gain_high"]
        shown = figures_in(" ".join(methods[name].values()))
        assert shown == pytest.approx([result[key] for key in keys], abs=0.00051)
        precisions = {label: float(row[name]) for label, row in per_class.items()}
        assert precisions == pytest.approx(result["average_precision"], abs=0.0051)
        assert result["map"] == pytest.approx(np.mean([*result["average_precision"].values()]))

    annotators = table_with(page, "N+")
    assert list(annotators) == list(results["annotation"]["metrics"])
    for name, result in results["annotation"]["metrics"].items():
        for heading in "precision", "recall", "F1", "MAP":
            shown = figures_in(annotators[name][heading])[0]
            assert shown == pytest.approx(result[heading.lower()], abs=0.00051)


def test_the_pages_sentences_hold_the_figures_of_a_tagger_fitted_by_hand(report, by_hand):
    text, (test, tagger) = text_of(html.fromstring((report / "report.html").read_bytes())), by_hand
    measured = [AWKWARD, "grass"]
    truth = test.labels[:, [test.classes.index(name) for name in measured]]
    tagged = np.array([[name in tags for name in measured] for tags in tagger.tag(test)])
    right = (tagged & truth).sum()
    assert right > 0
    for words, total in ("tags are right", tagged.sum()), ("labels are found", truth.sum()):
        assert re.search(f"{right / total:.0%} of the {words}[^:]*: {right} of {total},", text)
    expected = average_precision(truth, tagger.scores(test)[measured]).mean()
    assert f"On {len(test)} held-out photos the tagger reaches a MAP of {expected:.3f}," in text
    assert f"learned from {31 - len(test)} photos" in text
    assert "is fitted on all 31 labelled photos" in text


def test_the_model_is_fitted_on_all_labelled_photos(report, awkward_folder):
    names = {"report.html", "report.ipynb", "results.json", "model.c2i"}
    assert {path.name for path in report.iterdir()} == names
    photos, saved = read_collection(awkward_folder), Tagger.load(report / "model.c2i")
    with pytest.warns(UserWarning, match="rare"):
        fitted = Tagger(features="classic", random_state=1).fit(photos)
    assert saved.classes_ == [AWKWARD, "grass", "rare"]
    np.testing.assert_allclose(saved.scores(photos), fitted.scores(photos), atol=1e-4)


def test_the_rerun_command_gives_the_same_settings():
    strike = [{"label": AWKWARD, "photo": "é a.jpg", "x": 1.5, "y": 2}]
    settings = Settings(source="my photos", margins=(0, 0, 0, 0.1), strike=strike, l2=1e-7)
    words = shlex.split(rerun_command("report", settings))[2:-2]
    assert checked_settings(dict(zip(words[1::3], words[2::3], strict=True))) == settings


@pytest.mark.parametrize(("named", "extractor"), [(None, Classic()), ("sift", DenseSIFT())])
def test_the_papers_methods_have_the_taggers_features_unless_told(small, named, extractor):
    photos = Collection(small.paths, small.classes[:2], small.labels[:, :2])
    findings = evaluate(photos, quick(paper_features=named))
    method, bags = {"C2I": C2I(patches_per_image=100)}, extractor.transform(photos)
    expected = compare(method, bags, photos.labels, cv=[split_indices(photos)])
    np.testing.assert_allclose(
        findings.comparison.scores.loc["C2I"], expected.scores.loc["C2I"], rtol=1e-4
    )
    text = rendered(findings)[0]
    assert f"colours and {type(extractor).__name__} words" in text
    assert ("Features: classic, but sift for LC2I-L1" in text) == bool(named)


def test_the_papers_protocol_uses_ten_folds(small):
    photos = Collection(small.paths[:40], small.classes[:2], small.labels[:40, :2])
    findings = evaluate(photos, quick(protocol="paper"))
    assert len(findings.comparison.runs.loc["LC2I-L1"]) == 10
    text = rendered(findings)[0]
    assert "ten seeded folds" in text
    assert "the figures are too good" in text


def test_chance_is_the_mean_over_all_orders():
    labels = np.array([1, 1, 0, 0, 0, 0], bool)
    exact = np.mean([average_precision(labels, order) for order in permutations(range(6))])
    assert random_map(np.c_[labels], np.ones((6, 1), bool)) == pytest.approx(exact, abs=0.02)


def test_annotation_tests_on_the_same_photos_whatever_its_classes(scenes):
    assert annotation_split(scenes, 0, 3)[1].paths == split_photos(scenes)[1].paths


def test_one_class(small):
    findings = evaluate(Collection(small.paths, ["cat"], small.labels[:, [5]]), quick())
    assert "With a single class" in rendered(findings)[0]


def test_many_classes_make_no_longer_a_page_than_a_few(tmp_path):
    rng, paths = np.random.default_rng(0), [tmp_path / f"{i}.png" for i in range(24)]
    for path in paths:
        Image.fromarray(rng.integers(0, 256, (36, 36, 3), "u1")).save(path)
    labels = rng.random((24, 90)) < 0.4
    labels[:, 0] = True
    photos = Collection(paths, [f"class {i}" for i in range(90)], labels)
    findings = evaluate(photos, quick())
    text, page = rendered(findings)
    assert "left out of the MAP: class 0" in text
    assert "These are 24 of" in text
    assert "A table of 90 rows" in text
    assert page.count('alt="Its evidence') == page.count('alt="Precision against') == 24


def test_each_table_is_of_one_model_and_a_class_that_is_never_given_shows(small):
    labels = np.c_[small.labels[:, :2], np.arange(60) % 3 == 0]
    known = np.c_[np.arange(60) < 52].repeat(3, axis=1)
    photos = Collection(small.paths, ["a", "b", "noise"], labels & known, known=known)
    findings = evaluate(photos, quick())
    tables = {sections.trust: findings.tagger, sections.classes: findings.held_out.tagger}
    for section, tagger in tables.items():
        lines = "\n".join(part.plain for part in section(findings)).splitlines()
        rows = {line.split()[0]: line for line in reversed(lines) if "  " in line}
        assert f"{tagger.quality()['threshold']['a']:.2f}" in rows["a"]
        assert "never given: not learned" in rows["noise"]
    assert "noise: never given" in "".join(p.plain for p in sections.held_out_errors(findings))

    shown = "\n".join(part.plain for part in sections.unlabelled(findings))
    tags = findings.tagger.tag(small.paths[52:])
    assert f"Of 8 photos without labels, {sum(map(bool, tags))} would get a tag" in shown
    assert re.search(rf"^a +{sum('a' in own for own in tags)} ", shown, re.MULTILINE)


def test_a_users_own_split_is_followed(small):
    split = np.where(np.arange(60) < 20, "test", "train")
    photos = Collection(small.paths, small.classes[:1], small.labels[:, :1], split=split)
    findings = evaluate(photos, quick())
    assert findings.held_out.photos.paths == small.paths[:20]
    assert findings.tagger.paths_ == small.paths[20:]


def test_quadratic_methods_are_thinned_with_a_notice(small, monkeypatch, capsys):
    for name, value in ("MOST_MATCHED", 20), ("MOST_CANDIDATES", 150), ("MOST_VOTERS", 30):
        monkeypatch.setattr(estimate, name, value)
    common = small.labels.sum(axis=0).argsort()[-2:]
    findings = evaluate(Collection(small.paths, "ab", small.labels[:, common]), quick())
    text = "\n".join(part.plain for part in sections.summary(findings))
    said = re.search(
        r"only (1[6-9]|20) of the 45 training photos and drew at most (\d+) patches", text
    )
    assert int(said[2]) == 150 // int(said[1])
    assert f"the annotator used {len(findings.task.train)} of 45" in text
    assert len(findings.task.train) <= 30
    assert re.search(r"Expect roughly .* and .*B of disk", capsys.readouterr().err)


def test_many_test_photos_get_the_same_scores_and_fill_no_table(small, monkeypatch, empty_cache):
    paths = small.paths
    test = paths[30:] * 3  # More than one batch.
    method = estimate.Thinned(DenseSIFT(), I2C(patches_per_image=10))
    method.fit(paths[:30], small.labels[:30], small.groups[:30], small.known[:30])
    with monkeypatch.context() as patch:
        patch.setattr(estimate, "MOST_CACHED", 5)
        streamed = method.decision_function(test)
    assert not list(empty_cache.rglob("distances"))
    assert np.array_equal(streamed, method.decision_function(test))


def test_a_report_that_the_disk_cannot_hold_is_refused_first(small, monkeypatch, empty_cache):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e6))
    with pytest.raises(OSError, match=r"The report needs about .* of disk, and 1 MB is free"):
        evaluate(small, Settings(features="classic"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "protocl", "paper"], "did you mean protocol?"),
        (["-p", "relative_c", "3"], "did you mean relative_C?"),
        (["-p", "seed", "3"], "did you mean random_state?"),
        (["-p", "C", "1", "-p", "relative_C", "3"], "set one of them to None"),
        (["-p", "C", "big"], "C cannot be 'big'"),
        (["-p", "margins", "[0, 0, 1, 0]"], "margins cannot be"),
        (["-f", "no-such.yaml"], "no-such.yaml"),
        (["--sweep", "l2", "1,x"], "l2 cannot be 'x'"),
        (["no-such-folder"], "there is no folder"),
    ],
)
def test_a_failed_report_gives_one_line_and_leaves_the_old_one(tmp_path, arguments, message):
    (tmp_path / "report.html").write_text("old", "utf-8")
    result = c2i("report", *arguments, "--out", tmp_path)
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert message in result.output
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == ["old"]


def test_a_file_that_cannot_be_replaced_leaves_all_as_they_were(tmp_path, monkeypatch):
    (staging := tmp_path / "staging").mkdir()
    for name in "abc":
        (staging / name).write_text("new", "utf-8")
    for name in "bc":
        (tmp_path / name).write_text("old", "utf-8")
    replace = Path.replace

    def like_windows(self, target):
        if target.name == "c":
            raise PermissionError("c is open")
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", like_windows)
    with pytest.raises(PermissionError):
        replace_together(staging, tmp_path)
    assert {p.name: p.read_text("utf-8") for p in tmp_path.glob("?")} == {"b": "old", "c": "old"}


@pytest.fixture
def without_kernel(monkeypatch):
    """Reports run their notebook's cells in this process, and so have an empty page."""

    def execute(path, parameters):
        notebook, namespace = nbformat.read(path, 4), {}
        own, imports, measuring, *_, saving = (c for c in notebook.cells if c.cell_type == "code")
        exec(own.source, namespace)
        namespace |= parameters
        for cell in imports, measuring, saving:
            exec(cell.source, namespace)
        return nbformat.v4.new_notebook()

    monkeypatch.setattr("c2i.report.runner.execute", execute)


@pytest.mark.usefixtures("without_kernel")
def test_a_sweep_writes_a_report_each_and_an_index(awkward_folder, tmp_path):
    options = ["--sweep", "dissimilar_weight", "0,99,0.01", "-p", "max_side", 100]
    options += ["-p", "features", "classic", "-p", "relative_C", 10]
    result = c2i("report", awkward_folder, *options, "--seeds", 1, "--out", tmp_path)
    assert result.exit_code == 1
    assert "1 of 3 reports failed" in result.stderr.splitlines()[-1]
    index = (tmp_path / "index.html").read_text("utf-8")
    links = [tmp_path / link for link in re.findall(r'href="(.*?)"', index)]
    for link, value in zip(links, [0, 0.01], strict=True):
        results = results_in(link.parent)
        assert link.exists()
        assert results["parameters"]["dissimilar_weight"] == value
        assert f"{results['methods']['LC2I-L1']['map']:.3f}" in index
    assert "Failed at dissimilar_weight = 99" in index
    assert "<script" not in index


@pytest.mark.usefixtures("without_kernel")
def test_a_sweep_refits_only_what_changes_and_averages_over_seeds(
    few_photos, tmp_path, monkeypatch
):
    fits = Counter()

    def count(kind):
        def counted_fit(self, *arguments, fit=kind.fit, **options):
            fits[kind] += 1
            return fit(self, *arguments, **options)

        counted_fit.__signature__ = inspect.signature(kind.fit)
        monkeypatch.setattr(kind, "fit", counted_fit)

    for kind in Tagger, LC2IL1, C2I, BagOfWords, Annotator:
        count(kind)
    options = ["-p", "features", "classic", "-p", "scale", 1, "--seeds", 2, "--out", tmp_path]
    assert c2i("report", few_photos, "--sweep", "relative_C", "2,30", *options).exit_code == 0
    # A test model for each seed and one saved model; three metrics for each seed.
    assert fits == {Tagger: 3, LC2IL1: 4, C2I: 2, BagOfWords: 2, Annotator: 6}

    runs, means = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("sweep-runs", "sweep"))
    own = runs.query("method == 'LC2I-L1' and relative_C == 30").set_index("seed")["score"]
    settings = Settings(features="classic", relative_C=30, scale=1, random_state=1)
    alone = Experiments(read_collection(few_photos), settings).comparison().summary["map"]
    assert own[1] == pytest.approx(alone["LC2I-L1"], abs=1e-3)
    assert own[0] == pytest.approx(
        results_in(tmp_path / "02-relative_C-30")["methods"]["LC2I-L1"]["map"]
    )
    row = means.query("method == 'LC2I-L1' and relative_C == 30").iloc[0]
    assert (row["mean"], row["sd"], row["seeds"]) == pytest.approx((own.mean(), own.std(), 2))
    assert (row["source"], row["features"][:7]) == ("holiday", "classic")
    assert "relative\\_C &" in (tmp_path / "sweep.tex").read_text("utf-8")
    assert (tmp_path / "sweep.pdf").read_bytes().startswith(b"%PDF")


def test_sweeps_combine_and_keep_lists_whole(tmp_path, monkeypatch):
    def refuse(settings, *_):
        runs.append(settings.changed())
        raise ValueError("not run")

    runs = []
    monkeypatch.setattr(sweep, "write_report", refuse)
    with pytest.raises(ValueError, match="4 of 4 reports failed"):
        sweep.write_sweep({}, [("l2", "0, 1"), ("margins", "None,[0,0,0,0.1]")], tmp_path)
    margins = {"margins": [0, 0, 0, 0.1]}
    assert runs == [{}, margins, {"l2": 1}, margins | {"l2": 1}]
