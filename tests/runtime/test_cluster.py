"""A real Dask cluster on this machine: a scheduler on loopback, and two worker processes."""

import json
import os
import re
import shutil
import signal
import socket
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import get_ident
from types import SimpleNamespace

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

from c2i import Tagger, compare, on_cluster, read_collection
from c2i.features import Classic, DenseSIFT, DINOv2, on_onnx
from c2i.models import C2I, I2C, LC2IL1, Evidence
from c2i.models.evidence import EvidenceProblem
from c2i.models.lc2i import Penalty
from c2i.notebook.parameters import Settings
from c2i.photos.decoding import UnreadableImageError
from c2i.photos.identity import identify
from c2i.report.measuring import evaluate
from c2i.runtime import cluster, parallel, tables
from c2i.runtime.context import uncached
from c2i.runtime.parallel import parallel_map
from c2i.tagger.stored_methods import model_arrays
from c2i_core.distance import stack
from c2i_core.threads import thread_map
from tests.command_line import c2i
from tests.indexing import indexed
from tests.processes import start_c2i, start_server
from tests.tiny_dinov2 import write_tiny_dinov2

ON_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
IN_THIS_PROCESS = ON_LOOPBACK | {"processes": False, "protocol": "tcp"}


@pytest.fixture(scope="module")
def client():
    start_server()
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **ON_LOOPBACK) as local,
        Client(local) as own,
    ):
        yield own


@pytest.fixture
def nothing_here(monkeypatch):
    """After this is called, the test's own process may not describe, match or fit."""

    def forbid():
        for owner, name in (Classic, "describe"), (DenseSIFT, "describe"), (stack, "match"):
            monkeypatch.setattr(owner, name, None)
        monkeypatch.setattr(EvidenceProblem, "solve", None)
        monkeypatch.setattr(Penalty, "solve", None)

    return forbid


def wait_until_started(client):
    """Dask gives up a worker that dies before its nanny has heard of its start."""
    client.wait_for_workers(2, timeout=300)
    for nanny in client.cluster.workers.values():
        client.sync(nanny.process.running.wait, callback_timeout=300)


def saved(tagger, path):
    tagger.save(path)
    return path.read_bytes()


def test_workers_do_the_work_and_give_the_same_model(
    client, scenes, tagger, nothing_here, empty_cache, tmp_path
):
    scores = tagger.scores(scenes)
    nothing_here()
    with on_cluster(client):
        fitted = Tagger(features="classic").fit(scenes)
        assert fitted.scores(scenes).equals(scores)
    assert saved(fitted, tmp_path / "a") == saved(tagger, tmp_path / "b")
    assert len(indexed(Classic())) == 60  # Not in the workers' own cache.
    assert not list((empty_cache / "c2i-scratch").iterdir())


def test_workers_run_the_network(client, scenes, empty_cache, tmp_path, monkeypatch):
    features = DINOv2(weights=write_tiny_dinov2(tmp_path), max_side=56, precision="int8")
    with uncached():
        expected = features.transform(scenes[:5])
    monkeypatch.setattr(on_onnx, "tokens", None)
    with on_cluster(client):
        assert np.array_equal(features.transform(scenes[:5]), expected)


def test_the_papers_methods_give_the_same_scores(client, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "STRIP", 3000)
    photos = scenes[:24]
    methods = {"C2I": C2I(), "I2C": I2C(), "L1": LC2IL1(patches_per_image=30)}

    def scores(cache):
        monkeypatch.setenv("C2I_CACHE", str(tmp_path / cache))
        return compare(methods, DenseSIFT().transform(photos), photos.labels[:, :2], cv=2).scores

    alone = scores("alone")
    monkeypatch.setattr(stack.Stack, "both_ways", None)
    monkeypatch.setattr(Penalty, "solve", None)
    with on_cluster(client):
        assert scores("shared").equals(alone)


def test_exemplars_are_the_same_on_a_cluster(client, scenes):
    def fitted():
        return Tagger(features="classic", model="exemplars").fit(scenes[:30])

    alone = fitted()
    with on_cluster(client):
        shared = fitted()
        probabilities = shared.probabilities(scenes[30:34])
    assert probabilities.equals(alone.probabilities(scenes[30:34]))
    assert shared.quality().equals(alone.quality())


def test_a_worker_killed_in_each_stage_changes_nothing(client, scenes, tmp_path, monkeypatch):
    photos = scenes[:40]

    def fit():
        return Evidence(n_candidates=200).fit(Classic().transform(photos), photos.labels)

    def with_a_death(function, items):
        wait_until_started(client)
        marker = tmp_path / f"killed-{len(list(tmp_path.glob('killed-*')))}"

        def fatal_once(item):
            result = function(item)  # Its files are written, but its result never arrives.
            with suppress(FileExistsError):
                marker.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return cluster.run_on_workers(fatal_once, items)

    alone, before = fit(), set(client.run(os.getpid).values())
    monkeypatch.setattr(parallel, "run_on_workers", with_a_death)
    with on_cluster(client):
        shared = fit()
    for name, array in model_arrays(alone).items():
        assert_array_equal(model_arrays(shared)[name], array)
    wait_until_started(client)
    assert len(list(tmp_path.glob("killed-*"))) == 3  # Features, distances and classes.
    assert set(client.run(os.getpid).values()) != before


def test_the_commands_take_an_address_and_relative_paths(
    client, awkward_folder, tmp_path, monkeypatch
):
    shutil.copytree(awkward_folder, tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    for name, options in ("alone", []), ("shared", ["--scheduler", client.scheduler.address]):
        assert (
            c2i(
                "train", "photos", "--features", "classic", "--out", f"{name}.c2i", *options
            ).exit_code
            == 0
        )
        tagged = c2i("tag", "alone.c2i", "photos", "--out", f"{name}.csv", *options)
        assert "1 unreadable" in tagged.output
    for kind in "c2i", "csv":
        assert Path(f"shared.{kind}").read_bytes() == Path(f"alone.{kind}").read_bytes()


def test_a_report_runs_on_the_cluster_and_does_not_keep_its_address(
    client, awkward_folder, tmp_path
):
    def tasks():
        return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    before, address = tasks(), client.scheduler.address
    result = c2i(
        "report",
        awkward_folder,
        "-p",
        "features",
        "classic",
        "--scheduler",
        address,
        "--out",
        tmp_path,
    )
    assert result.exit_code == 0, result.output
    assert tasks() > before + 10
    found = json.loads((tmp_path / "results.json").read_bytes())
    alone = evaluate(read_collection(awkward_folder), Settings(features="classic"))
    assert {name: row["map"] for name, row in found["methods"].items()} == alone.methods[
        "map"
    ].to_dict()
    assert found["annotation"]["metrics"] == alone.annotation.summary.to_dict(orient="index")
    assert not any(address.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_results_keep_their_order_and_each_task_has_one_thread(client):
    def look(number):
        time.sleep(0.05 * (number % 3 == 0))
        return number, len(set(thread_map(lambda _: get_ident(), range(4))) | {get_ident()})

    with on_cluster(client):
        assert parallel_map(look, range(30), "", per_task=2, cluster=True) == [
            (i, 1) for i in range(30)
        ]


def test_faults_are_named(client, tmp_path, monkeypatch):
    with on_cluster(client):
        (tmp_path / "text.jpg").write_bytes(b"text")
        with pytest.raises(UnreadableImageError, match=r"text\.jpg: not an image"):
            Classic().transform([tmp_path / "text.jpg"])
        with pytest.raises(OSError, match=r"the worker on .* cannot find .*unshared\.jpg"):
            identify([tmp_path / "unshared.jpg"], "")
        with monkeypatch.context() as patch, pytest.raises(ValueError, match="machine has 99"):
            patch.setattr(cluster, "__version__", "99")
            parallel_map(str, [1], "", cluster=True)
        # A task's files are not where the workers look for them.
        monkeypatch.setattr("cloudpickle.dump", lambda _, file, **__: Path(file.name).unlink())
        with pytest.raises(OSError, match="set C2I_CACHE to a folder that all machines share"):
            parallel_map(str, [1], "", cluster=True)
    assert parallel_map(str, [1], "", cluster=True) == ["1"]  # On this machine again.
    with pytest.raises(TypeError, match="a Dask Client or an address"), on_cluster(4):
        pass


def test_a_client_that_has_closed_is_named(client):
    with Client(client.scheduler.address, set_as_default=False) as closed:
        pass
    with on_cluster(closed), pytest.raises(OSError, match="scheduler was lost"):
        parallel_map(str, [1], "", cluster=True)


def test_a_scheduler_that_does_not_answer_is_named(awkward_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "distributed.Client", lambda at, **own: Client(at, **own | {"timeout": 0.5})
    )
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        result = c2i(
            "train",
            awkward_folder,
            "--features",
            "classic",
            "--scheduler",
            address,
            "--out",
            tmp_path / "m",
        )
    assert result.exit_code == 1
    assert re.search(f"cannot reach a Dask scheduler at '{address}'", result.output)


def test_the_loss_of_the_last_worker_ends_the_wait(monkeypatch):
    monkeypatch.setattr(cluster, "time", SimpleNamespace(monotonic=count(step=60).__next__))
    with LocalCluster(n_workers=1, **IN_THIS_PROCESS) as local, Client(local) as own:

        def items():
            local.scale(0)
            while own.nthreads():
                time.sleep(0.05)
            yield 1

        with on_cluster(own), pytest.raises(OSError, match="lost its last worker"):
            list(cluster.run_on_workers(str, items()))


def test_a_lost_scheduler_gives_one_line(awkward_folder, tmp_path):
    with LocalCluster(n_workers=0, **IN_THIS_PROCESS) as local:
        options = "--features", "classic", "--scheduler", local.scheduler_address
        run = start_c2i("train", awkward_folder, *options, "--out", tmp_path / "m")
        assert "Waiting for one" in run.stderr.readline()
    lost = "the Dask scheduler was lost, or its client closed, or the work was cancelled"
    assert run.finish() == (1, f"Error: {lost}\n")
