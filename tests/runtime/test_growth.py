"""What keeps time and memory in bounds on a large set, tried with the bounds made small."""

import cProfile
import mmap
import os
import pstats
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info

from c2i import Tagger
from c2i.features import Classic
from c2i.labels.choices import Choices
from c2i.labels.detection import read_labels
from c2i.models import Evidence, intersection_svm
from c2i.models.intersection_svm import fit_svms
from c2i.photos import groups
from c2i.photos.listing import list_files
from c2i.runtime import scratch
from c2i.runtime.tables import DistanceTable
from c2i.tagger import tagging
from c2i_core import threads
from c2i_core.scoring import mean_average_precision
from c2i_core.solver import paper, solve
from c2i_core.threads import on_one_core
from tests.command_line import c2i
from tests.label_files import write
from tests.processes import Python


def peak_of(work):
    """Bytes that Python and NumPy hold, which leaves out what is mapped from disk."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def hold_at_most(monkeypatch, size):
    monkeypatch.setattr(scratch, "free_memory", lambda: 4 * size)
    assert scratch.memory_budget() == size


def test_a_tagger_fitted_from_disk_is_the_same(scenes, tagger, monkeypatch, tmp_path, empty_cache):
    in_memory = Classic().patches(scenes)
    hold_at_most(monkeypatch, 100_000)
    for a, b in zip(in_memory, mapped := Classic().patches(scenes), strict=True):
        assert_array_equal(np.c_[a.descriptors, a.boxes], np.c_[b.descriptors, b.boxes])
    assert isinstance(mapped[-1].descriptors.base, mmap.mmap)
    tagger.save(tmp_path / "memory.c2i")
    Tagger(features="classic").fit(scenes).save(tmp_path / "disk.c2i")
    assert (tmp_path / "disk.c2i").read_bytes() == (tmp_path / "memory.c2i").read_bytes()
    assert not list((empty_cache / "c2i-scratch").iterdir())


def test_distances_on_disk_need_less_memory_than_their_size(monkeypatch):
    rng = np.random.default_rng(0)
    labels = rng.random((3000, 1)) < 0.5
    bags = [rng.normal(3 * row, size=(4, 4)).astype("f4") for row in labels]
    model = Evidence(l1=0.3, l2=0.01).fit(bags[:30], labels[:30])  # Compiles, and imports.
    hold_at_most(monkeypatch, 1e6)
    assert peak_of(lambda: model.fit(bags, labels)) < 0.5 * 4 * 3000 * 6000
    assert model.score(bags, labels) > 0.99


def test_a_full_disk_is_named_before_the_work(planted, monkeypatch):
    hold_at_most(monkeypatch, 1)
    usage = scratch.shutil.disk_usage(".")._replace(free=10)
    monkeypatch.setattr(scratch.shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OSError, match=r"Learning from 24 images needs about .* set C2I_CACHE"):
        Evidence().fit(*planted)


def test_a_killed_runs_scratch_files_go_but_a_running_ones_stay(empty_cache):
    killed = (
        "import os; from c2i.runtime.scratch import scratch_folder\n"
        "with scratch_folder() as folder: (folder / 'left').touch(); os._exit(0)"
    )
    with scratch.scratch_folder() as own:
        assert Python(killed).finish() == (0, "")
        assert list(empty_cache.rglob("left"))
        c2i("cache", "--clear")
        assert (list(empty_cache.rglob("left")), own.is_dir()) == ([], True)


def test_tagging_many_photos_holds_no_more_than_a_few(tagger, make_photos, tmp_path):
    def peak(count):
        folders, out = [tmp_path / str(count)], tmp_path / f"{count}.csv"
        return peak_of(lambda: tagging.write_tags(tagger, folders, out))

    photo = make_photos("a.png") / "a.png"
    for count in 128, 1280:
        for i in range(count):
            (folder := tmp_path / str(count) / str(i // 64)).mkdir(parents=True, exist_ok=True)
            os.link(photo, folder / f"{i}.png")
    bound = min(peak(128), peak(128)) + 400_000  # The descriptors of all would take 1.4 MB more.
    # Now and then Python rebuilds its table of interned strings, which takes megabytes once.
    assert peak(1280) < bound or peak(1280) < bound
    assert len((tmp_path / "1280.csv").read_bytes().splitlines()) == 1281


def test_paths_that_overlap_give_each_photo_once(tagger, make_photos, tmp_path):
    folder = make_photos("a/1.png", "a/b/2.png", "a/.3.png", "c/4.png")
    given = ["a/b/2.png", "a", "a/b", "a/.3.png", ".", "a", "c/4.png"]
    tagging.write_tags(tagger, [folder / name for name in given], tmp_path / "tags.csv")
    found = [Path(path).name for path in pd.read_csv(tmp_path / "tags.csv")["path"]]
    assert found == ["2.png", "1.png", ".3.png", "4.png"]


@pytest.fixture
def histograms():
    rng = np.random.default_rng(0)
    labels = rng.random((400, 3)) < [0.5, 0.2, 0]
    vectors = rng.poisson(1 + 3 * np.c_[labels, np.zeros((400, 5))]).astype(float)
    return vectors, labels, np.ones_like(labels)


def test_scores_from_sorted_vectors_are_the_kernels(histograms):
    (svms,) = fit_svms(*histograms, [1.0])
    count = 10**6 // len(svms.vectors) + 1  # Up to a million pairs, the kernel itself is used.
    queries = np.random.default_rng(1).integers(0, 30, (count, 8)) / 2
    kernel = np.minimum(queries[:, None], svms.vectors).sum(axis=2)
    assert_allclose(svms.scores(queries), kernel @ svms.coefficients + svms.intercepts, atol=1e-9)


@pytest.mark.parametrize("count", [1, 16])
def test_the_kernel_needs_little_more_memory_than_it_holds(count, monkeypatch):
    monkeypatch.setattr(threads, "workers", lambda: count)
    vectors = np.random.default_rng(0).random((1000, 4), np.float32)
    kernel = intersection_svm.intersection_kernel(vectors, vectors)
    assert_allclose(kernel, np.minimum(vectors[:, None], vectors).sum(axis=2), atol=1e-6)
    peak = peak_of(lambda: intersection_svm.intersection_kernel(vectors, vectors))
    assert peak < 1.1 * kernel.nbytes


def test_svms_on_parts_rank_as_well_and_hold_no_whole_kernel(histograms, monkeypatch):
    train, (vectors, labels, _) = [a[:300] for a in histograms], [a[300:] for a in histograms]
    (whole,) = fit_svms(*train, [1.0])
    monkeypatch.setattr(intersection_svm, "MOST_IMAGES", 100)
    assert peak_of(lambda: fit_svms(*train, [1.0])) < 8 * 300**2
    (parts,) = fit_svms(*train, [1.0])
    assert parts.learned.tolist() == [True, True, False]
    maps = [mean_average_precision(labels, svms.scores(vectors)) for svms in (whole, parts)]
    assert maps[1] > maps[0] - 0.02 > 0.8


def test_algorithm_1_without_a_list_of_triplets_scans_them_all(monkeypatch):
    rng = np.random.default_rng(0)
    distances, relevant = rng.random((600, 5)), np.arange(600) < 300

    def history():
        return solve(distances, relevant, C=0.01, method="paper", max_iter=30).history

    monkeypatch.setattr(paper, "_FULL_SCAN_EVERY", 1)
    scanned = history()
    monkeypatch.setattr(paper, "_MOST_TRIPLETS", 0)
    assert_allclose(history(), scanned)
    assert peak_of(history) < 300 * 300 * 2


def test_near_duplicates_are_sought_a_bounded_way_back(monkeypatch):
    monkeypatch.setattr(groups, "_AT_ONCE", 2)
    monkeypatch.setattr(groups, "_LOOK_BACK", 6)
    colours = np.eye(20)[[*range(18), 0, 13]]
    pairs = groups._candidates(colours, np.full(20, np.nan)).tolist()
    assert [13, 19] in pairs
    assert [0, 18] not in pairs


def test_a_worker_process_keeps_to_its_share_of_the_cores():
    code = "from c2i_core.threads import workers; assert workers() == 1"
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True
    )


def test_a_client_keeps_its_cores_when_dask_sets_the_variable():
    code = (
        "import os, joblib; from c2i_core.threads import workers; "
        "os.environ['OMP_NUM_THREADS'] = '1'; assert workers() == joblib.cpu_count()"
    )
    unset = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    subprocess.run([sys.executable, "-c", code], env=unset, check=True)


def test_blas_gets_its_threads_back_after_tasks_that_overlap():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def until_the_second_begins():
        first_began.set()
        second_began.wait(10)
        return blas_threads()

    def outlast_the_first():
        second_began.set()
        return first.result()

    first_began, second_began, before = Event(), Event(), blas_threads()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(on_one_core, until_the_second_begins)
        first_began.wait(10)
        assert on_one_core(outlast_the_first) == {1}
    assert blas_threads() == before


def test_a_table_of_few_images_against_many_holds_nothing_square(empty_cache):
    bags = list(np.random.default_rng(0).random((3000, 1, 2), np.float32))
    DistanceTable(bags[:2], bags[:3])  # Compiling takes memory too.
    tables = []
    assert peak_of(lambda: tables.append(DistanceTable(bags[:2], bags))) < 3000**2 / 2
    assert_allclose(tables[0].from_source(1), ((bags - bags[1]) ** 2).sum(axis=2), atol=1e-6)


@pytest.mark.parametrize("model", ["c2i", "i2c"])
def test_tagging_files_no_distances(model, scenes, empty_cache):
    tagger = Tagger(features="sift", model=model, calibrate=False).fit(scenes[:12])
    before = set(empty_cache.rglob("*"))
    assert tagger.scores(scenes[12:15]).notna().all(axis=None)
    assert set(empty_cache.rglob("*")) == before


def test_a_table_in_each_subfolder_takes_work_in_proportion(tmp_path):
    def steps(count):
        for i in range(count):
            write(
                tmp_path / str(count) / f"{i}" / "labels.csv",
                f"image,tags\n1.jpg,{i % 2}x\ngone.jpg,",
            )
            (tmp_path / str(count) / f"{i}" / "1.jpg").touch()
        with cProfile.Profile() as profile:
            found = read_labels(list_files(tmp_path / str(count)), None, Choices())
        assert found.labels.sum(axis=0).tolist() == [count / 2] * 2
        return pstats.Stats(profile).total_calls

    assert steps(200) < 11 * steps(20)
