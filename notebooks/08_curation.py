# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     formats: ipynb,py:percent
#     notebook_metadata_filter: -jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 8. Striking out what should not count
#
# **What can you do when a model has learned the wrong thing?** A model learns whatever tells a
# class's photos from the rest. Suppose that all your cat photos came from one agency, which put its
# watermark on them. This lesson catches a model that relies on the watermark, and mends it by
# striking out one patch. Neither paper does this, but the first one's kept patches allow it.
#
# ## A toy
#
# A photo is a point: how well it matches a patch of fur, and how well a patch of the ©. Each patch
# is weighted by how much better it matches the cats than the other training photos.

# %%
import numpy as np

from c2i.plots import toys

toy_cats, toy_others = np.array([[3, 5], [4, 5], [5, 5]]), np.array([[0, 0], [1, 0], [2, 0]])
toy_w = toy_cats.mean(axis=0) - toy_others.mean(axis=0)
toy_methods = {
    "The score: 3 × fur + 5 × ©": lambda matches: matches @ toy_w,
    "With the © struck out": lambda matches: matches @ (toy_w * [1, 0]),
}
toys.scores(
    np.vstack([toy_cats, toy_others]),
    [True] * 3 + [False] * 3,
    toy_methods,
    ("match with the fur", "match with the ©"),
    new={"a new cat": [4, 0], "a new dog with a ©": [1, 5]},
)

# %% [markdown]
# Both scores rank the training photos perfectly, so no label can choose between them. But the first
# gives the dog 28, and the new cat only 12.
#
# ## A watermark on the cats
#
# The same has happened to a copy of the synthetic scenes. In training, the cats and only the cats
# have a © in the corner. Among the validation photos every second one has it, cat or not. The
# lesson works on this copy, and only the widget at its end uses `source` and `features`.

# %% tags=["parameters"]
source = "scenes"  # The built-in synthetic set, another such as "msrc", or a folder of photos.
labels = None  # For a folder: its labels, if they are not found in it.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
label = None  # The class to look at closely. None picks one.
features = "auto"  # Those of the tagger in the widget: DINOv2, but "classic" on the scenes.
max_side = None  # The photos' working size in pixels.
margins = None  # Shares of each photo to ignore: [left, top, right, bottom].
device = None  # For a network, such as "cuda".
weights = None  # For a network: a folder with its weights.
strike = []  # Patches that the widget starts without, as it saves them.

# How to read the labels, where that is not plain.
image_column = None
tags_column = None
separator = None  # What separates the tags in a cell.
classes = None  # The only classes to keep.
missing = None  # "unknown" or "absent": what it means if the labels say nothing.

random_state = 0

# %%
from c2i.notebook.parameters import checked_parameters, origin_of

# Refuse a wrong parameter, and turn text from papermill, such as "1e-2", into a value.
parameters = "origin label features max_side margins device weights strike random_state"
globals().update(checked_parameters(globals(), parameters))

# %%
from c2i import Tagger
from c2i.notebook import watermarked_cats
from c2i.plots import explanation_figure, photo_plots

train, validation = watermarked_cats(random_state)
settings = {"features": "classic", "calibrate": False, "random_state": random_state}
tagger = Tagger(**settings).fit(train)
before = tagger.scores(validation)["cat"].to_numpy()
photo_plots.ranking(validation, before, "cat")

# %% [markdown]
# ## The evidence model's score
#
# The *classic* features are SIFT with colour, and on them [a tagger's](../docs/tagger.md) default
# model is `Evidence`. It changes LC2I-L1's sum over kept patches in three ways. A weight may be
# negative, for a patch that speaks against the class. Distances $d_k$ are measured between
# principal components. And a match counts 1 at best and fades to 0, on the patch's own scale
# $\sigma_k$, so one bad match costs little:
#
# $$\text{score} = \text{bias} + \sum_k w_k \exp(-d_k / \sigma_k)$$
#
# Here it is for the photo without a cat that scores highest.

# %%
from c2i.notebook import assert_equal, say

has_cat = validation.labels[:, 0]
false_alarm = validation[~has_cat].paths[before[~has_cat].argmax()]

evidence, (bag,) = tagger.model_, tagger.features_.transform([false_alarm])
kept = evidence.class_patches(0)
patches, bag = ((x - evidence.origin_) @ evidence.axes_ for x in (kept.descriptors, bag))
d = np.array([((bag - patch) ** 2).sum(axis=1).min() for patch in patches])
terms = kept.weights * np.exp(-d / kept.typical)  # `typical` holds σ.
score = evidence.intercepts_[0] + terms.sum()

# The library rounds descriptors to search faster, which moves a score in its third decimal.
why = tagger.explain(false_alarm, "cat")
assert_equal("equal to the tagger's score", score, why.score, rtol=0, atol=0.01)

# %% [markdown]
# The largest terms show what the model took for a cat.

# %%
explanation_figure(why)

# %% [markdown]
# ## Striking it out
#
# No label can tell the model that the © is beside the point, but you can. A tagger learns without
# the patches in its `strike`. It also bars their look-alikes in all the training photos, and
# whatever overlaps those, or the © of the next photo would take over. One strike will do.

# %%
from c2i_core.scoring import average_precision

mended = Tagger(strike=why.strongest_for(1), **settings).fit(train)
after = mended.scores(validation)["cat"].to_numpy()
say(
    "On the watermarked scenes (synthetic), the validation AP of “cat” was",
    f"{average_precision(has_cat, before):.3f}.",
    f"After the strike it is {average_precision(has_cat, after):.3f}.",
)

# %%
photo_plots.ranking(validation, after, "cat")

# %% [markdown]
# ## The widget
#
# Click a patch to see where it matches in validation photos, which are a quarter of the training
# photos. With `source = "scenes"` these are the watermarked scenes: click a patch that shows the ©,
# and strike it out. Any other source is used as it is.
#
# *Save settings* writes the strikes to a parameter file, and `c2i report -f` then fits its model
# without them. *Load* adds the strikes of such a file to those that you have made.

# %%
from c2i.datasets import open_source
from c2i.experiments import CurationStudy, split_photos
from c2i.notebook import configured_features, describe, example_class, watermarked_scenes
from c2i.tagger.configuring import features_name

origin = origin_of(globals())
if source == "scenes":
    origin["source"] = str(watermarked_scenes(random_state))
photos = open_source(**origin)
curated, held_out = split_photos(photos, random_state)
label = label or example_class(curated, held_out)
options = {"max_side": max_side, "margins": margins, "device": device, "weights": weights}
named = features_name(features, options, source)
study = CurationStudy(curated, configured_features(named, options), random_state)
say(describe(photos), f"The features are {named}.")

# %% tags=["nbval-ignore-output"]
from c2i import widgets

saved_with = origin | options | {"features": named, "random_state": random_state}
widgets.curation_panel(study, label, strike, saved_with)

# %% [markdown]
# ## Summary
#
# - Labels cannot tell a class from a cue that always comes with it in training.
# - A wrong score names the patches behind it, and striking those out mends the model.
# - A strike must reach the patch's look-alikes too, or the next of them takes its place.

# %% [markdown]
# ## Exercises
#
# Edit a cell and run it again, or add one. Each solution runs in a new cell below the lesson, and
# its assertions hold for the default parameters.

# %% [markdown]
# **1.** In the widget, strike out a patch that really shows a cat. Why does that change so much
# less than striking the ©?
#
# <details><summary>Solution</summary>
#
# Many other patches of cats can take its place, and the © is still there to mislead.
#
# ```python
# unstruck = study.fit("cat")
# places = (study.strike_of("cat", unstruck.kept, i) for i in range(16))
# on_cat = next(place for place in places if min(place.x, place.y) > 48)  # Far from the corner.
# without_it = study.fit("cat", [on_cat])
# print(unstruck.precision, without_it.precision)
# assert abs(without_it.precision - unstruck.precision) < 0.1
# ```
#
# </details>

# %% [markdown]
# **2.** Cut the corner off instead: set `margins = [0, 0.16, 0, 0]`, run all cells, and read the
# widget's AP before any strike. Which cure would you choose if the watermark moved about?
#
# <details><summary>Solution</summary>
#
# Here the margin works as well as the strike. But it cuts a fixed strip from every photo, while a
# strike goes by what a patch looks like, wherever it lies.
#
# ```python
# from c2i.features import Classic
#
# cropped = Tagger(features=Classic(margins=(0, 0.16, 0, 0)), calibrate=False).fit(train)
# cropped_ap = cropped.evaluate(validation).map
# print(cropped_ap)
# assert cropped_ap > 0.9
# ```
#
# </details>

# %% [markdown]
# **3.** Why not just set the weight of the strongest match to 0, and learn nothing anew? Take the
# largest of `terms` out of the false alarm's `score`, and compare that with its score from
# `mended`.
#
# <details><summary>Solution</summary>
#
# The model keeps the © of many photos, so one of them carries only a small part of the mistake.
#
# ```python
# one_less, relearned = score - terms.max(), mended.scores([false_alarm])["cat"].item()
# print(f"{score:.2f} at first, {one_less:.2f} without one term, {relearned:.2f} after the strike")
# assert score - one_less < (score - relearned) / 4
# ```
#
# </details>

# %% [markdown]
# **Next:** [7. Twenty patches a class](07_exemplars.ipynb)
