"""The spurious cue that notebook 8 plants, and the strike that mends it."""

import numpy as np
import pytest
from PIL import Image

from c2i import load_dataset, read_collection, widgets
from c2i.experiments import CurationStudy, split_photos
from c2i.experiments.splits import quarter_split
from c2i.features import Classic
from c2i.notebook import watermarked_cats, watermarked_scenes
from c2i.photos.collection import with_classes


def is_marked(photos):
    originals = {path.name: path for path in load_dataset("scenes").paths}
    pairs = [(Image.open(path), Image.open(originals[path.name])) for path in photos.paths]
    return np.array([not np.array_equal(copy, original) for copy, original in pairs])


@pytest.mark.parametrize("seed", [0, 1])
def test_the_mark_goes_with_cats_in_training_only(seed):
    train, test = split_photos(read_collection(watermarked_scenes(seed)), seed)
    study = CurationStudy(train, Classic(step=96), seed)
    fitting, validation = study.photos, study.validation
    cat = train.classes.index("cat")
    assert [part.paths for part in watermarked_cats(seed)] == [fitting.paths, validation.paths]
    assert is_marked(fitting).tolist() == fitting.labels[:, cat].tolist()
    for part in validation, test:
        assert len(set(zip(is_marked(part), part.labels[:, cat], strict=True))) == 4


def test_one_strike_in_the_widget_mends_the_tagger(monkeypatch):
    train, _ = split_photos(read_collection(watermarked_scenes()))
    cats_only = with_classes(train, np.array([train.classes.index("cat")]))
    # With one class the fit is quick, but the split must stay that of all the classes.
    split = quarter_split(train, 0)
    monkeypatch.setattr("c2i.experiments.curation.quarter_split", lambda *_: split)
    study = CurationStudy(cats_only, Classic())
    before = study.fit("cat")
    first_page = [study.strike_of("cat", before.kept, i) for i in range(8)]
    on_mark = [i for i, patch in enumerate(first_page) if max(patch.x, patch.y) < 24]

    panel = widgets.curation_panel(study, "cat", [], {})
    panel.pick(f"Pick patch {on_mark[0]}")
    panel.buttons["Strike out and refit"].click()
    after = study.fit("cat", panel.values["strike"])
    assert before.precision < 0.7 < 0.9 < after.precision
    assert f"is {after.precision:.3f}. Before any strike it was {before.precision:.3f}" in (
        panel.text.value
    )
