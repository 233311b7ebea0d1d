import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from c2i import Collection, load_dataset
from c2i.experiments import deletion_test, pointing_game
from c2i.photos.collection import with_classes

pytestmark = pytest.mark.filterwarnings("ignore:the labels say nothing")


@pytest.fixture(scope="module")
def cats():
    photos = load_dataset("scenes", n_images=90)[60:]
    photos = with_classes(photos, np.array([photos.classes.index("cat")]))
    return photos[photos.labels[:, 0]]


def test_a_point_hits_if_it_lies_nearer_than_the_tolerance(tagger, cats):
    path, heat = cats.paths[0], tagger.explain(cats.paths[0], "cat").heatmap
    gaps = distance_transform_edt(heat < heat.max())
    for least, tolerance, expected in (14.9, 15, 0), (14, 15, 1), (1, 0, 0), (0, 0, 1):
        mask = gaps >= least + 0.1 * (least > 14)
        photos = Collection([path], ["Cat"], [[1]], regions=lambda _, mask=mask: {"Cat": mask})
        found = pointing_game(tagger, photos, tolerance=tolerance)
        assert found.loc["cat", ["photos", "accuracy"]].tolist() == [1, expected]


@pytest.mark.parametrize("dense", [False, True])
def test_the_maps_of_the_scenes_point_at_the_cats_and_matter(tagger, cats, dense):
    game = pointing_game(tagger, cats, tolerance=0, dense=dense).loc["cat"]
    centres = [cats.regions(i)["cat"] for i in range(len(cats))]
    assert game["centre"] == np.mean([m[m.shape[0] // 2, m.shape[1] // 2] for m in centres])
    assert game["accuracy"] >= 0.8 > game["centre"]
    scores = deletion_test(tagger, cats, share=0.2, dense=dense)
    assert scores["path"].tolist() == cats.paths
    assert scores["whole"].to_numpy() == pytest.approx(tagger.scores(cats)["cat"], abs=1e-3)
    means = scores[["whole", "hidden", "shifted"]].mean()
    assert means["whole"] - means["hidden"] > 3 * abs(means["whole"] - means["shifted"])


def test_what_cannot_be_checked_is_said(tagger, cats):
    with pytest.raises(ValueError, match="needs masks or boxes"):
        pointing_game(tagger, Collection(cats.paths, cats.classes, cats.labels))
    with pytest.raises(ValueError, match="share must lie below 1"):
        deletion_test(tagger, cats, share=10)
