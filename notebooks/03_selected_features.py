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
# # 3. The selected features
#
# **Do the patches that LC2I-L1 keeps lie on the object?** It is told which images show a class, but
# never where. The paper's Fig. 2 suggests that they do, for cars. This lesson draws that figure,
# and measures the same thing for every class.
#
# ## A toy
#
# An image has 4 × 6 pixels, and the object's **mask** covers 6 of them. Three patches were kept,
# with the weights 5, 3 and 2. A patch is on the object when its centre is inside the mask.

# %%
import numpy as np

from c2i.plots import toys

toy_mask = np.zeros((4, 6), bool)
toy_mask[1:3, 1:4] = True
toy_centres, toy_weights = np.array([[1, 1], [3, 2], [5, 3]]), np.array([5, 3, 2])
toys.weights_on_mask(toy_mask, toy_centres, toy_weights)

# %% [markdown]
# So 8 of the 10 units of weight lie on the object. Patches that were picked at random would put
# about 6 in 24 there.


# %%
def is_inside(mask: np.ndarray, centres: np.ndarray) -> np.ndarray:
    x, y = centres.astype(int).T
    return mask[y, x]


toy_share = np.average(is_inside(toy_mask, toy_centres), weights=toy_weights)
print(f"on the object: {toy_share:.0%} of the weight, and {toy_mask.mean():.0%} of the pixels")

# %% [markdown]
# ## The model
#
# This is LC2I-L1 of [notebook 2](02_l1_weights.ipynb), for all classes. A `Tagger` holds it
# together with its features, and remembers the photo that each patch came from.

# %% tags=["parameters"]
source = "scenes"  # The built-in synthetic set, another such as "msrc", or a folder of photos.
labels = None  # For a folder: its labels, if they are not found in it.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
features = "sift"  # The paper's. Or "auto" for the tagger's, "dinov2", "classic" or "hf:NAME".
label = None  # The class to look at closely. None picks one.
patches_per_image = 100  # Candidates drawn from each training image. None takes them all.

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
parameters = "origin features label patches_per_image random_state"
globals().update(checked_parameters(globals(), parameters))

# %%
from c2i import Tagger
from c2i.datasets import open_source
from c2i.experiments import split_photos
from c2i.models import LC2IL1
from c2i.notebook import basis, describe, example_class, say

photos = open_source(**origin_of(globals()))
train, test = split_photos(photos, random_state)
label = example_class(train, test, label)
model = LC2IL1(patches_per_image=patches_per_image, random_state=random_state)
about = basis(photos, features)
tagger = Tagger(features=about.features, model=model, calibrate=False).fit(train)
say(
    describe(photos),
    f"The tagger learns from {len(train)} of them, with {about.features} features.",
)

# %% [markdown]
# ## The paper's Fig. 2
#
# The upper row shows the training photos that carry the most weight, with their kept patches. The
# lower row shows where *all* the kept patches find their nearest match in held-out photos. A
# thicker box is a heavier patch, and the dashed line is the class's mask, which training never saw.

# %%
from c2i.plots import charts, photo_plots

photo_plots.selected_features(tagger, train, test, label)

# %% [markdown]
# ## One score, taken apart
#
# Each kept patch $k$ looks for its nearest patch in the photo, and finds it at a squared distance
# $d_k$. The score is $-\sum_k w_k d_k$, so it splits exactly into one term per kept patch.

# %%
from c2i.notebook import assert_equal, example_photo, one_class, table


def nearest(patches: np.ndarray, bag: np.ndarray) -> np.ndarray:
    return np.array([((bag - patch) ** 2).sum(axis=1).min() for patch in patches])


path, column = test.paths[example_photo(test, label)], test.classes.index(label)
(bag,) = tagger.features_.transform([path])
kept = tagger.model_.class_patches(column)
d = nearest(kept.descriptors, bag)
score = -kept.weights @ d
assert_equal("equal to the tagger's score", score, tagger.scores([path])[label].item())

# %% [markdown]
# All those terms are negative, which makes them hard to read. So `explain` measures each distance
# from that patch's usual one, its mean over the training images. A positive **contribution** is a
# better match than usual, and the **bias** is the score of a photo in which every match is usual.

# %%
contributions = kept.weights * (kept.typical - d)
bias = -kept.weights @ kept.typical

explanation = tagger.explain(path, label)
explained = [match.contribution for match in explanation.matches]  # The largest comes first.
assert_equal("the same bias", bias, explanation.bias)
assert_equal("the same contributions", np.sort(contributions)[::-1], explained, atol=1e-4)

# %% tags=["nbval-ignore-output"]
import pandas as pd

strongest = pd.DataFrame(explanation.matches[:5])
strongest.index = pd.Index([match.source.name for match in explanation.matches[:5]], name="from")
table(strongest[["weight", "distance", "contribution"]], caption=about.caption)

# %% [markdown]
# The heat map blurs each contribution round the patch that it matched. Beside it is a photo
# without the class, where the same patches have to settle for whatever comes closest.

# %%
held_out = one_class(test, label)
other = held_out.photos[~held_out.relevant].paths[0]
photo_plots.heat_maps([explanation, tagger.explain(other, label)])

# %% [markdown]
# ## How much of the weight lies on the object?
#
# This is the toy's measure, with each kept patch looked up in the mask of its own training photo.
# `weight_on_object` does the same for every class.

# %%
from c2i.experiments import weight_on_object

shares = weight_on_object(tagger, train, test)
if label in shares.index:  # It has masks.
    images = tagger.features_.patches(train)
    on_object = [
        is_inside(train.regions(i)[label], images[i].centres[place])
        for i, place in zip(kept.images, kept.patches, strict=True)
    ]
    share = np.average(on_object, weights=kept.weights)
    print(f"“{label}” has {share:.0%} of its weight on the object")
    assert_equal("equal to weight_on_object", share, shares.loc[label, "kept patches"])

# %% [markdown]
# *Their matches* is the same share for the places that those patches find in held-out photos of the
# class. Compare both with *any patch*, the share that a random choice would reach.

# %%
from IPython.display import display

if shares.empty:
    display(say("These images have no masks, so there is nothing to measure here."))
else:
    display(charts.per_class_dots(shares, "share inside the mask", sort_by="kept patches"))
    display(table(shares.mean().to_frame("mean over classes").T, ".1%", about.caption))

# %% [markdown]
# The figure at the top may flatter, so here is the class with the least weight on its object.

# %%
if not shares.empty:
    weakest = shares.dropna()["kept patches"].idxmin()
    display(photo_plots.selected_features(tagger, train, test, weakest))

# %% [markdown]
# ## Summary
#
# - Every score is an exact sum over patches that can be looked at.
# - The objective rewards any patch that tells the class's images from the rest. The object does
#   that, but so do its usual surroundings, and the labels cannot separate them.
#   [Notebook 8](08_curation.ipynb) strikes such patches out.
# - Synthetic scenes make this easy, because each object is cut from one photograph. For real
#   images, set `source = "msrc"`, or see the share measured in
#   [the class-to-image results](../docs/class-to-image-results.md).

# %% [markdown]
# ## Exercises
#
# Edit a cell and run it again, or add one. Each solution runs in a new cell below the lesson, and
# its assertions hold for the default parameters.

# %% [markdown]
# **1.** Count the kept patches in `on_object`, and ignore their weights. Are the heavy patches more
# often on the object than the light ones?
#
# <details><summary>Solution</summary>
#
# They are: the share of the weight is above the share of the patches.
#
# ```python
# print(f"{np.mean(on_object):.0%} of the patches, and {share:.0%} of the weight")
# assert np.mean(on_object) < share
# ```
#
# </details>

# %% [markdown]
# **2.** Sort the positive `contributions`, and add them up from the largest. How many matches carry
# half of the evidence for the class?
#
# <details><summary>Solution</summary>
#
# A handful do, which is why an explanation can show only the strongest.
#
# ```python
# evidence = np.sort(contributions[contributions > 0])[::-1]
# needed = np.searchsorted(evidence.cumsum(), evidence.sum() / 2) + 1
# print(f"{needed} of {len(contributions)} matches")
# assert needed < len(contributions) / 4
# assert explanation.share_for(needed) >= 0.5
# ```
#
# </details>

# %% [markdown]
# **3.** Is it the learning that finds the object? Set `model` to
# `c2i.models.C2I(patches_per_image=20)`, which keeps every candidate, and read the mean shares
# again.
#
# <details><summary>Solution</summary>
#
# It is. Without learning, the kept patches lie on the object as often as any patch does.
#
# ```python
# from c2i.models import C2I
#
# unlearned = Tagger(features=about.features, model=C2I(patches_per_image=20), calibrate=False)
# plain = weight_on_object(unlearned.fit(train), train, test).mean()
# print(plain)
# assert abs(plain["kept patches"] - plain["any patch"]) < 0.03
# assert shares["kept patches"].mean() > 2 * plain["kept patches"]
# ```
#
# </details>

# %% [markdown]
# **Next:** [5. The paper's tables](05_paper_tables.ipynb), which completes the first paper.
