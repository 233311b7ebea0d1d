import csv
import os
import re
import shutil
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from c2i import Collection, Tagger, read_collection
from c2i.features import Classic
from c2i.plots import tagger_plots as plots
from c2i.runtime.cache import clear_cache, entry_path, file_digest, write_entry
from c2i.tagger import tagging
from c2i_core.arrays import digest
from tests.command_line import c2i
from tests.indexing import indexed
from tests.label_files import tags_of

AWKWARD = "=$\\oops{$"


@pytest.fixture(scope="module")
def folder(scenes, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("photos"), ["image,tags"]
    grass = scenes.labels[:, scenes.classes.index("grass")]
    for i, path in enumerate(scenes.paths[:40]):
        shutil.copy(path, folder)
        rows.append(f"{path.name},{AWKWARD * int(grass[i])};{'rare' * (i == 0)}")
    (folder / "labels.csv").write_text("\n".join(rows), "utf-8")
    (folder / "broken.jpg").touch()
    return folder


@pytest.fixture(scope="module")
def model(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("model") / "model.c2i"
    options = ["--features", "classic", "--max-side", 160, "--margins", 0, 0, 0, 0.1]
    result = c2i("train", folder, *options, "--out", out)
    assert result.exit_code == 0, result.output
    assert "Skipped broken.jpg" in result.output
    assert "too rare, so never given" in result.output
    assert re.search(r"[01]\.\d\d \(0\.\d\d–1\.00\)", result.output)
    return out


def test_tag_writes_what_the_tagger_says(model, folder, tmp_path):
    result = c2i("tag", model, folder, "--out", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        broken, *rows = sorted(csv.DictReader(file), key=lambda row: "broken" not in row["path"])
    assert "1 unreadable" in result.output
    assert (broken["status"], broken["p(rare)"]) == (
        "unreadable: not an image in a known format",
        "",
    )

    tagger, paths = Tagger.load(model), [row["path"] for row in rows]
    assert (tagger.features_.max_side, tagger.features_.margins) == (160, (0, 0, 0, 0.1))
    expected = [(f"'{AWKWARD}", "tagged") if tags else ("", "no tag") for tags in tagger.tag(paths)]
    assert [(row["tags"], row["status"]) for row in rows] == expected
    assert (len(rows), len(set(expected))) == (40, 2)
    written = [float(row[f"p({AWKWARD})"]) for row in rows]
    assert written == pytest.approx(tagger.probabilities(paths)[AWKWARD].tolist(), abs=1e-4)


def test_predicted_tags_read_back_as_labels(scenes, folder, tmp_path):
    names = ["=1+1", "Paris, France", "a; b|c", "a"]
    commonest = scenes.labels.sum(axis=0).argsort()[-4:]
    tagger = Tagger(features="classic").fit(
        Collection(scenes.paths, names, scenes.labels[:, commonest])
    )
    tagger.save(tmp_path / "model.c2i")
    c2i("tag", tmp_path / "model.c2i", folder, "--out", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    table.assign(checked="x").to_csv(tmp_path / "out.csv", index=False)
    photos = read_collection(folder, labels=tmp_path / "out.csv")
    assert list(tags_of(photos).values()) == list(map(set, tagger.tag(photos)))
    assert sorted(photos.classes) == sorted(names)
    assert not any("not used" in problem for problem in photos.problems)


def test_tag_replaces_only_its_own_untouched_output(model, folder, scenes, tmp_path):
    out, photo = tmp_path / "out.csv", scenes.paths[0]
    assert [c2i("tag", model, photo, "--out", out).exit_code for _ in range(2)] == [0, 0]
    accepted = shutil.copy(out, tmp_path / "accepted.csv")
    out.write_bytes(out.read_bytes() + b"new.jpg,cat\n")
    for kept in out, accepted, folder / "labels.csv", model:
        before = kept.read_bytes()
        assert "could be a label file" in c2i("tag", model, photo, "--out", kept).output
        assert kept.read_bytes() == before


def test_a_model_that_learned_nothing_replaces_none(model, make_photos):
    folder, before = make_photos("a/1.png", "a/2.png", "a/3.png"), model.read_bytes()
    (folder / "tags.csv").write_text("image,tags\n1,cat\n2,cat\n3,", "utf-8")
    result = c2i("train", folder, "--features", "classic", "--group-by", "folder", "--out", model)
    assert "Groups: 1; the largest has 3 photos." in result.output
    assert (result.exit_code, "in one group" in result.output) == (1, True)
    assert model.read_bytes() == before


def test_tagging_keeps_features_only_if_they_fit(model, scenes, empty_cache, tmp_path, monkeypatch):
    def tag(*options):
        result = c2i("tag", model, *scenes.paths[50:56], *options, "--out", tmp_path / "out.csv")
        assert result.exit_code == 0
        return len(indexed(features))

    features = Tagger.load(model).features_
    (entry,) = features.entries(np.zeros((240, 320, 3), np.uint8))
    clear_cache()
    monkeypatch.setenv("C2I_CACHE_GB", str(10 * sum(a.nbytes for a in entry.values()) / 1e9))
    assert (tag(), tag("--keep-features")) == (1, 6)  # The first photo shows their size.
    monkeypatch.delenv("C2I_CACHE_GB")
    clear_cache()
    assert tag() == 6


def test_an_interrupted_tagging_resumes(model, scenes, empty_cache, tmp_path, monkeypatch):
    def counted(*arguments):
        if len(calls) >= most:
            raise KeyboardInterrupt
        calls.append(1)
        return describe(*arguments)

    calls, describe, most = [], Classic.describe, 4
    monkeypatch.setattr(Classic, "describe", counted)
    command = "tag", model, *scenes.paths[50:], "--out", tmp_path / "out.csv"
    assert c2i(*command).exit_code != 0
    most = 100
    assert (c2i(*command).exit_code, len(calls)) == (0, 10)


def test_tagging_needs_no_cache(model, scenes, empty_cache, tmp_path):
    empty_cache.touch()
    assert c2i("tag", model, *scenes.paths[50:53], "--out", tmp_path / "out.csv").exit_code == 0


def test_mistakes_are_named_before_any_work(model, folder, tmp_path):
    out = tmp_path / "new"
    for arguments, cause in [
        (["train", folder, "--out", folder / "labels.csv"], "is not a c2i model"),
        (
            ["train", folder, "--features", "sift", "--device", "cuda", "--out", out],
            "device needs the features dinov2",
        ),
        (
            ["train", folder, "--features", "classic", "--group-by", "site", "--out", out],
            "no column 'site'",
        ),
        (["train", folder, "--model", "bow", "--out", out], "model must be one of"),
        (["tag", folder / "labels.csv", folder, "--out", out], "is not a c2i model"),
        (["tag", model, folder / "broken.jpg", "--out", out], "no photo could be read"),
        (["tag", model, tmp_path, "--out", out], "there is no photo"),
    ]:
        result = c2i(*arguments)
        assert (result.exit_code, cause in result.output) == (1, True), result.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("label", [AWKWARD, "rare"])
def test_explain_draws_a_figure_but_not_over_a_photo(model, scenes, tmp_path, label):
    out = tmp_path / "why.png"
    assert c2i("explain", model, scenes.paths[50], label, "--out", out).exit_code == 0
    with Image.open(out) as picture:
        assert picture.width > 1000
    assert "exists" in c2i("explain", model, scenes.paths[50], label, "--out", out).output


def test_the_other_figures_show_their_numbers(tagger):
    patches = tagger.kept_patches("cat")[:10]
    assert plots.patches_figure(patches).axes[9].get_title() == f"[9] {patches[9].weight:+.3f}"
    figure = plots.reliability_figure([[1], [0]], [[1.0], [1.0]])
    assert figure.axes[0].get_legend().texts[0].get_text().endswith("error 0.500")


@pytest.fixture
def rename_meanwhile(monkeypatch):
    """After this is called, the folder gets the name "moved" once two photos are tagged."""

    def arrange(folder):
        def rename_after(tagger, photos, scores=Tagger.scores):
            found = scores(tagger, photos)
            with suppress(FileNotFoundError):
                folder.rename(folder.with_name("moved"))
            return found

        monkeypatch.setattr(tagging, "PHOTOS_PER_TASK", 2)
        monkeypatch.setattr(Tagger, "scores", rename_after)

    return arrange


@pytest.mark.parametrize("through_links", [False, True])
def test_a_folder_renamed_during_the_run_costs_neither_table(
    model, make_photos, tmp_path, rename_meanwhile, through_links
):
    folder, out = make_photos(*(f"{a}/{i}.png" for a in "ab" for i in range(4))), tmp_path / "t.csv"
    source = tmp_path / "album" if through_links else folder
    if through_links:
        shutil.copytree(folder, source, copy_function=os.symlink)
    assert c2i("tag", model, source, "--out", out).exit_code == 0
    earlier = out.read_bytes()
    rename_meanwhile(folder / "b")
    result = c2i("tag", model, source, "--out", out)
    assert (result.exit_code, out.read_bytes()) == (1, earlier)
    assert "4 of 8 photos were moved or removed during the run" in result.output
    spare = (tmp_path / "t-incomplete.csv").read_bytes().splitlines()
    assert spare[:5] == earlier.splitlines()[:5]
    assert [b"moved or removed" in line for line in spare[5:]] == [True] * 4


def test_the_rows_outlast_the_renaming_of_their_own_folder(
    model, make_photos, tmp_path, monkeypatch, rename_meanwhile
):
    folder = make_photos("1.png", "2.png", "3.png")
    monkeypatch.chdir(tmp_path)
    rename_meanwhile(folder)
    assert "are in t-incomplete.csv" in c2i("tag", model, folder, "--out", folder / "t.csv").output
    assert len((tmp_path / "t-incomplete.csv").read_bytes().splitlines()) == 4
    assert not folder.exists()
    assert len(list((tmp_path / "moved").iterdir())) == 3


def test_tag_needs_no_cache(model, folder, tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    for cache in "a file", "a file/other":  # Not even root can write there.
        monkeypatch.setenv("C2I_CACHE", str(tmp_path / cache))
        assert c2i("tag", model, folder, "--out", tmp_path / "out.csv").exit_code == 0
        assert len((tmp_path / "out.csv").read_bytes().splitlines()) == 42


def test_a_table_with_its_receipt_in_the_cache_is_still_replaced(model, scenes, tmp_path):
    (out := tmp_path / "out.csv").write_bytes(b"path,tags,status,c2i format")
    write_entry(entry_path("outputs", digest(file_digest(out), str(out.resolve()))), {})
    assert c2i("tag", model, scenes.paths[0], "--out", out).exit_code == 0
