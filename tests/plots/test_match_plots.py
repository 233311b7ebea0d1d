import numpy as np
import pytest

from c2i import Collection, Tagger
from c2i.features import DenseSIFT
from c2i.models import C2I, I2C, EmptyClassWarning
from c2i.plots.match_plots import match_arrows


def test_titles_give_the_share_on_the_object_or_say_that_a_class_was_never_seen(scenes):
    left = np.zeros((154, 204), bool)
    left[:, :100] = True
    labels = [[True, False]] * 4 + [[False, False]] * 2
    photos = Collection(scenes.paths[:6], ["x", "unseen"], labels, regions=lambda _: {"x": left})
    with pytest.warns(EmptyClassWarning):
        taggers = {
            name: Tagger(features=DenseSIFT(), model=model, calibrate=False).fit(photos[1:])
            for name, model in {"I2C": I2C(), "C2I": C2I()}.items()
        }

    # Under I2C every patch of the photo counts once, and 9 of its 19 columns lie on the left.
    assert match_arrows(taggers, photos, 0, "x").axes[0].get_title() == f"I2C: {9 / 19:.0%} on “x”"
    titles = [ax.get_title() for ax in match_arrows(taggers, photos, 0, "unseen").axes]
    assert titles == [f"{name}: no training photo has this class" for name in taggers]
