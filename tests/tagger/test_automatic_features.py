"""The default features, with tiny weights in the place of the hub's."""

import json
import os
import subprocess
import sys
import threading
import zipfile
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from c2i import Collection, Tagger, compare, read_collection
from c2i.features import Classic, DINOv2, on_onnx
from c2i.notebook import checked_settings
from c2i.report import evaluate
from tests.command_line import c2i
from tests.tiny_dinov2 import write_tiny_dinov2

REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"


@pytest.fixture
def connect(tmp_path, monkeypatch):
    """Gives a function that puts tiny weights, of this seed, in the place of the hub's."""

    def connect(seed=0):
        folder = write_tiny_dinov2(tmp_path / f"hub{seed}", seed=seed)
        monkeypatch.setattr(
            "huggingface_hub.try_to_load_from_cache", lambda _, file, **__: str(folder / file)
        )

    return connect


@pytest.fixture
def train_with_hub(few_photos, tmp_path):
    """Gives a function that trains against a hub on this machine, which first answers so."""
    folder, answers = write_tiny_dinov2(tmp_path / "served"), []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            file, status = folder / self.path.rpartition("/")[2], answers.pop(0) if answers else 200
            if status == "stall":
                self.rfile.read()  # Until the client gives up.
                return
            is_served = status == 200 and f"/resolve/{REVISION}/" in self.path
            content = file.read_bytes() if is_served else b""
            self.send_response(status if is_served or status != 200 else 404)
            self.send_header("Content-Length", len(content))
            self.send_header("ETag", sha1(content).hexdigest())
            self.send_header("X-Repo-Commit", REVISION)
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        do_HEAD = do_GET

    def train(*statuses):
        answers[:] = statuses
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": "0"}
        hub |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_ETAG_TIMEOUT": "2"}
        # The client's pauses between its tries would add up to half a minute.
        script = "import time; time.sleep = lambda _: None; import c2i.__main__"
        command = "train", few_photos, "--max-side", "56", "--out", tmp_path / "model.c2i"
        return subprocess.run(
            [sys.executable, "-c", script, *command],
            env=os.environ | hub | {"HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"},
            capture_output=True,
            text=True,
        )

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever).start()
        yield train
        server.shutdown()


def manifest(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("c2i-model.json"))


def test_a_busy_hub_is_asked_again_and_a_failing_one_is_named(train_with_hub, tmp_path):
    failed = train_with_hub(*[503] * 50)
    assert failed.returncode == 1
    assert all(words in failed.stderr for words in ("answered 503", "--features classic"))
    assert not (tmp_path / "model.c2i").exists()
    first = train_with_hub("stall", 429)
    assert first.stderr.count("Downloading the network facebook/dinov2-small") == 1, first.stderr
    features = manifest(tmp_path / "model.c2i")["features"]
    assert (features["name"], features["parameters"]["precision"]) == ("dinov2", "int8")
    again = train_with_hub(*[503] * 50)
    assert (again.returncode, "Downloading" in again.stderr) == (0, False)


def test_it_is_the_regions_of_int8_dinov2(connect, few_photos, tmp_path):
    connect()
    tagger = Tagger(calibrate=False).fit(photos := read_collection(few_photos))
    tagger.save(path := tmp_path / "model.c2i")
    loaded = Tagger.load(path)
    assert loaded.scores(photos[:3]).equals(tagger.scores(photos[:3]))
    assert loaded.features_.get_params() == DINOv2(precision="int8", regions=32).get_params()


def test_a_model_in_float32_says_so(connect, scenes, tmp_path):
    connect()
    tagger = Tagger(features=DINOv2(max_side=56), model="evidence", calibrate=False)
    tagger.fit(scenes[:30]).save(path := tmp_path / "model.c2i", with_photos=True)
    assert manifest(path)["format"] == 2
    assert manifest(path)["features"]["parameters"]["precision"] == "float32"


def test_on_the_scenes_it_is_classic_and_needs_no_network(scenes, tmp_path):
    by_hand = Collection(scenes.paths[:30], scenes.classes, scenes.labels[:30])
    tagger = Tagger(calibrate=False).fit(by_hand)
    tagger.refit(scenes[:30], strike=tagger.kept_patches("cat")[:1])
    assert isinstance(tagger.features_, Classic)
    train = "train", "scenes", "--classes", "cat", "--out", tmp_path / "model.c2i"
    assert "with Classic()" in c2i(*train).output
    tag = "tag", tmp_path / "model.c2i", scenes.paths[0], "--out", tmp_path / "tags.csv"
    assert "features are Classic()" in c2i(*tag).output
    for option in ["--device", "cuda"], ["--weights", tmp_path]:
        assert "is for a network's features" in c2i(*tag, *option).output


def test_offline_it_stops_and_says_what_else_to_use(few_photos, tmp_path):
    with pytest.raises(OSError, match="give --features classic"):
        evaluate(read_collection(few_photos), checked_settings({}))
    train = "train", few_photos, "--out", tmp_path / "model.c2i"
    assert "give --features classic" in c2i(*train).output
    for options in ["--features", "dinov2"], ["--weights", "nobody/nothing"]:
        result = c2i(*train, *options)
        assert result.exit_code == 1
        assert "could not be fetched" in result.output
    assert "write hf:b/b" in c2i(*train, "--features", "hf:a/a", "--weights", "b/b").output
    assert "hf:NAME" in c2i(*train, "--features", "dino").output


def test_the_report_records_what_it_used(connect, few_photos, tmp_path):
    connect()
    settings = checked_settings({"max_side": 56, "patches_per_image": 10})
    findings = evaluate(read_collection(few_photos), settings)
    findings.save(tmp_path)
    results = json.loads((tmp_path / "results.json").read_bytes())
    assert results["parameters"]["features"] == "dinov2-int8-regions"
    assert results["network"] == manifest(tmp_path / "model.c2i")["features"]["network"]
    assert results["network"]
    assert "Patch probe" in results["methods"]


def test_tagging_again_or_with_a_new_model_runs_the_network_on_new_photos_only(
    connect, few_photos, scenes, empty_cache, tmp_path, monkeypatch
):
    def train(*options):
        c2i("train", few_photos, "--max-side", 112, *options, "--out", tmp_path / "model.c2i")

    def tag(paths):
        runs.clear()
        arguments = tmp_path / "model.c2i", *paths, "--out", tmp_path / "tags.csv"
        assert c2i("tag", *arguments).exit_code == 0
        return len(runs)

    connect()
    runs, tokens = [], on_onnx.tokens
    monkeypatch.setattr(on_onnx, "tokens", lambda *a: runs.append(1) or tokens(*a))
    train()
    assert len(runs) == 36
    assert (tag(scenes.paths[40:45]), tag(scenes.paths[40:47])) == (5, 2)
    train("--model", "c2i")
    assert len(runs) == 2
    assert tag(scenes.paths[40:47]) == 0


def test_a_comparison_does_not_resume_from_other_weights(connect, few_photos, tmp_path):
    def scores(seed):
        connect(seed)
        methods, photos = {"tagger": Tagger(calibrate=False)}, read_collection(few_photos)[:24]
        return compare(methods, photos.paths, photos.labels[:, :2], cv=2, resume=tmp_path).scores

    assert not scores(0).equals(scores(1))
