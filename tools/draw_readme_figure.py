"""Draw the README's picture from the synthetic scenes."""

from pathlib import Path

from c2i_core import Tagger, load_dataset
from c2i_core.experiments.splits import hold_out
from c2i_core.models import LC2IL1
from c2i_core.workbook.photo_plots import selected_features

train, test = hold_out(load_dataset("scenes"))
tagger = Tagger(features="sift", model=LC2IL1(patches_per_image=100), calibrate=False).fit(train)
figure = selected_features(tagger, train, test, "cat")
figure.savefig(
    Path(__file__).parents[1] / "docs" / "selected-features.jpg", pil_kwargs={"quality": 90}
)
