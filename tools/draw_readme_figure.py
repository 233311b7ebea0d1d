"""Draw the README's picture from the synthetic scenes."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from c2i import Tagger, load_dataset
from c2i.experiments.splits import split_photos
from c2i.plots.result_plots import class_evidence

train, test = split_photos(load_dataset("scenes"))
result = Tagger(features="classic").fit(train).evaluate(test)
rows = [class_evidence(result, label).encoded()[1] for label in ("cat", "coffee")]
picture = Image.fromarray(np.vstack([np.asarray(Image.open(io.BytesIO(row))) for row in rows]))
picture.save(Path(__file__).parents[1] / "docs" / "evidence.jpg", quality=92, subsampling=0)
