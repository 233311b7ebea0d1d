"""Guards on accuracy. Each floor lies a little under the figure that it was set from."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from c2i import compare, load_dataset, read_collection
from c2i.datasets import read_vectors
from c2i.datasets.vector_files import read_inria
from c2i.experiments import compare_metrics
from c2i.experiments.annotation import AnnotationTask, annotation_split
from c2i.experiments.paper_methods import table_1
from c2i.experiments.splits import quarter_split, split_photos
from c2i.features import DenseSIFT
from c2i.features.image_vectors import Gist
from c2i.models import C2I, I2C, LC2IL1, LC2IL1FS
from c2i_core.metric import ContextualMetric, DiscriminantMetric, context_graph


def held_out_summary(photos, patches_per_image):
    models = {
        m.__name__: m(patches_per_image=patches_per_image) for m in (I2C, C2I, LC2IL1FS, LC2IL1)
    }
    bags, cv = DenseSIFT().transform(photos), [quarter_split(photos, 0)]
    return compare(models, bags, photos.labels, cv=cv, groups=photos.groups).summary


def test_scenes_tell_the_methods_apart():
    scores = held_out_summary(load_dataset("scenes"), 100)["map"]
    assert 0.83 < scores["LC2IL1"] < 0.95
    assert max(scores["I2C"], scores["C2I"]) + 0.2 < scores["LC2IL1FS"] < scores["LC2IL1"]


@pytest.fixture(scope="module")
def msrc(real_data):
    return load_dataset("msrc", download=False)


def test_msrc_has_the_published_counts(msrc):
    assert (msrc.labels.shape, msrc.labels.sum()) == ((591, 21), 1454)
    assert [(msrc.split == part).sum() for part in ("train", "validation", "test")] == [
        276,
        59,
        256,
    ]
    group = {path.stem: number for path, number in zip(msrc.paths, msrc.groups, strict=True)}
    assert (group["1_26_s"], group["1_27_s"]) == (group["9_10_s"], group["9_15_s"])
    assert len(set(msrc.groups)) == 589


def test_official_msrc_files_give_the_same_labels(msrc, real_data):
    folder = real_data / "format-samples" / "MSRC_ObjCategImageDatabase_v2"
    if not folder.exists():
        pytest.skip("there are no samples of the official archive")
    official, stems = read_collection(folder), [path.stem for path in msrc.paths]
    copies = msrc[[stems.index(path.stem) for path in official.paths]]
    assert len(official) == 4
    assert np.array_equal(official.labels, copies.labels)


def test_voc_has_the_recorded_counts(real_data):
    photos = load_dataset("voc2007", download=False)
    if len(photos) != 1777:
        pytest.skip("this is not the subset behind the results")
    assert photos.labels.sum(axis=1).mean() == pytest.approx(2.07, abs=0.005)
    assert photos.labels.sum(axis=0).min() == 104


def test_the_baselines_on_half_of_msrc(msrc):
    photos = msrc[::2]
    floors = {"LC2I-L2": 0.46, "C2I-DVW-FS": 0.3, "LI2C": 0.54, "Local NBNN": 0.44}
    floors |= {"NBNN kernel": 0.48, "BoW": 0.58}
    methods = {name: table_1()[name] for name in floors}
    bags, cv = DenseSIFT(step=20).transform(photos), [quarter_split(photos, 0)]
    scores = compare(methods, bags, photos.labels, cv=cv, groups=photos.groups).summary["map"]
    assert [name for name, floor in floors.items() if scores[name] < floor] == [], scores


def test_half_of_msrc(msrc):
    summary = held_out_summary(msrc[::2], 50)
    assert summary.loc["LC2IL1", "map"] > 0.47
    assert summary.loc["LC2IL1", "map"] > summary.loc["C2I", "map"] + 0.1
    assert summary.loc["LC2IL1", "kept"] < 0.0335


@pytest.fixture(scope="module")
def corel(real_data):
    return annotation_split(load_dataset("corel5k", words=70))


def test_corel_and_mirflickr_have_the_published_counts(corel):
    train, test = corel
    assert (train.labels.shape, len(test)) == ((4431, 70), 489)
    assert context_graph(train.labels).sum(axis=1).mean() == pytest.approx(4.97, abs=0.005)
    assert load_dataset("corel5k").labels.shape == (4999, 260)
    labels = load_dataset("mirflickr", download=False).labels
    assert (labels.shape, labels.any(axis=1).sum()) == ((5000, 24), 4912)
    assert context_graph(labels).sum(axis=1).mean() == pytest.approx(10.4, abs=0.05)


def test_gist_distances_follow_those_of_inria(real_data):
    theirs = read_inria(real_data / "format-samples" / "corel5k_test_Gist.fvec")[::3]
    photos = load_dataset("corel5k")
    ours = Gist().transform(photos[photos.split == "test"][::3])
    assert np.corrcoef(pdist(ours), pdist(theirs))[0, 1] > 0.97


def test_a_third_of_corels_training_images(corel):
    task = AnnotationTask.of(*split_photos(corel[0][::3]))
    metrics = {"plain": None, "paper": ContextualMetric(), "ours": DiscriminantMetric()}
    f1 = task.compare(metrics).summary["f1"]
    assert f1["paper"] > 0.30
    assert f1["ours"] > f1["plain"] + 0.04


def test_mediamill_runs_the_protocol_from_its_files(real_data):
    train, test = (
        read_vectors(real_data / f"mediamill/mediamill-{n}.arff") for n in ("train", "test")
    )
    assert (train.features.shape, test.labels.shape) == ((1500, 120), (500, 101))
    metrics = {"plain": None, "ours": DiscriminantMetric()}
    summary = compare_metrics(train, test, metrics=metrics, n_tags=6).summary
    assert summary.loc["ours", "map"] > summary.loc["plain", "map"]
