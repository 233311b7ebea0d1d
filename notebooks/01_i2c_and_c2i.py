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
# # 1. Image-to-class against class-to-image
#
# A photo shows a cat, a coffee cup and a lawn. How far is it from the class *cat*?
#
# Cut every image into small **patches**, and describe each patch by a vector. An image is then a
# **bag** of vectors, and a class is the pile of all the bags of its training images. The distance
# between a bag and a pile can be measured from either end:
#
# - **Image to class (I2C):** every patch of the *image* looks for its nearest patch in the class.
# - **Class to image (C2I):** every patch of the *class* looks for its nearest patch in the image.
#
# Wang, Gao and Chia (*Learning Class-to-Image Distance via Large Margin and L1-Norm
# Regularization*) argue for the second when images have several labels: under I2C the cup and the
# lawn must find partners among the cats, while under C2I nothing has to match them.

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
import numpy as np
import pandas as pd

from c2i import Tagger, compare, widgets
from c2i.datasets import labelled, open_source
from c2i.experiments import chance_map, crowding, missing_classes, split_indices, split_photos
from c2i.models import C2I, I2C, LC2IL1
from c2i.notebook import (
    basis,
    configured_features,
    describe,
    example_class,
    example_photo,
    say,
    table,
)
from c2i.notebook.equalities import assert_equal
from c2i.notebook.parameters import checked_parameters, origin_of
from c2i.plots import charts, match_plots, photo_plots
from c2i_core.distance import c2i_distances, i2c_distances
from c2i_core.scoring import average_precision

# Refuse a wrong parameter, and turn text from papermill, such as "1e-2", into a value.
parameters = "origin features label patches_per_image random_state"
globals().update(checked_parameters(globals(), parameters))

# %% [markdown]
# ## The images
#
# The set's own test or validation images, or else a quarter of them all, are held out. They play no
# part in training.

# %%
photos = labelled(open_source(**origin_of(globals())))
extractor, caption = configured_features(features, {}, photos), basis(photos, features).caption
train, test = split_photos(photos, random_state)
say(describe(photos), f"{len(test)} are held out.", *missing_classes(train, test))

# %%
photo_plots.gallery(photos)

# %% [markdown]
# We follow one class. To be learned and then scored, it needs images with it and without it, both
# in training and held out. A `label` that lacks any of the four is refused here.

# %%
label = example_class(train, test, label)
column = photos.classes.index(label)
say(f"The class to follow is “{label}”.")

# %% [markdown]
# ## The two distances, by hand
#
# The paper's descriptor is SIFT, taken every 10 pixels, and `features` may name another. For now
# the class's pile comes from just a few training images, so that plain loops are fast enough.

# %%
class_bags = extractor.transform(train[train.labels[:, column]][:4])
pile = np.vstack(class_bags)
few_bags = extractor.transform(test[:3])
print("one image's bag, patches × dimensions:", few_bags[0].shape)
print("the class's pile:", pile.shape)

# %% [markdown]
# Both distances are built from one operation: for each patch on one side, the squared distance to
# its nearest patch on the other. They differ only in which side searches (Eq. 1 is C2I).
#
# $$\mathrm{I2C} = \sum_{x \in \text{bag}} \; \min_{c \in \text{pile}} \|x - c\|^2 \qquad
# \mathrm{C2I} = \sum_{c \in \text{pile}} \; \min_{x \in \text{bag}} \|x - c\|^2$$


# %%
def nearest(patches: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.array([((others - patch) ** 2).sum(axis=1).min() for patch in patches], float)


i2c = np.array([nearest(bag, pile).sum() for bag in few_bags])
c2i = np.array([nearest(pile, bag).sum() for bag in few_bags])
table(pd.DataFrame({"I2C": i2c, "C2I": c2i}).rename_axis("held-out image"), ".1f", caption)

# %% [markdown]
# The library computes the same with matrix products, in single precision. Its models turn the
# distances into scores, for which higher means likelier. `C2I` only changes the sign. `I2C` also
# divides by the image's number of patches, so that a large image is not far from every class.

# %%
all_have_it = np.ones((len(class_bags), 1), bool)  # Labels: images × classes.
i2c_scores = I2C().fit(class_bags, all_have_it).decision_function(few_bags)[:, 0]
c2i_scores = C2I().fit(class_bags, all_have_it).decision_function(few_bags)[:, 0]
sizes = np.array([len(bag) for bag in few_bags])

close = {"rtol": 1e-4, "atol": 1e-4}
assert_equal("equal to i2c_distances", i2c, i2c_distances(pile, few_bags), **close)
assert_equal("equal to c2i_distances", c2i, c2i_distances(pile, few_bags), **close)
assert_equal("equal to the scores of I2C", -i2c / sizes, i2c_scores, **close)
assert_equal("equal to the scores of C2I", -c2i, c2i_scores, **close)

# %% [markdown]
# ## The paper's Fig. 1, with real matches
#
# From here on, every class has a pile, sampled from all its training images. A `Tagger` joins the
# descriptor and a model.
#
# Below is one held-out photo, with the class outlined where there is a mask. The small squares are
# training patches of the class. An arrow starts at the patch that searches, and is red when its end
# in the photo lies on the object. The arrows are a random sample; the titles count all matches.

# %%
sample = {"patches_per_image": patches_per_image, "random_state": random_state}
models = {"I2C": I2C(**sample), "C2I": C2I(**sample), "LC2I-L1": LC2IL1(**sample)}
taggers = {
    name: Tagger(features=extractor, model=model, calibrate=False).fit(train)
    for name, model in models.items()
}
photo = example_photo(test, label)
match_plots.match_arrows(taggers, test, photo, label, random_state)

# %% [markdown]
# I2C has no choice: the object gets just its share of the photo's patches. Plain C2I does have a
# choice, but its pile holds everything in the class's training images, background included, and
# background patches seek out background. The third panel looks ahead to notebook 2, where LC2I-L1
# learns which patches of the pile to keep.
#
# ## Other photos and classes
#
# Pick any held-out photo and any class. Try a class that the photo lacks: both methods still find
# a match for every patch. Without a running kernel, each widget shows as a still picture.

# %%
widgets.matches_panel({name: taggers[name] for name in ("I2C", "C2I")}, test, photo, label)

# %% [markdown]
# ## Which ranks images better?
#
# Rank the held-out images by their distance to a class. **Average precision** is 1 when all images
# of the class come first, and **MAP** is its mean over classes.
#
# A raw distance also reflects how much texture an image has, whatever it shows. The *relative*
# variants, which are not in the paper, remove that by subtracting an image's mean distance to all
# classes.

# %%
models["I2C, relative"] = I2C(relative=True, **sample)
models["C2I, relative"] = C2I(relative=True, **sample)
result = compare(
    models,
    extractor.transform(photos),
    photos.labels,
    cv=[split_indices(photos, random_state)],
    groups=photos.groups,
    known=photos.known,
    classes=photos.classes,
)
table(result.summary[["map"]].rename(columns={"map": "held-out MAP"}), caption=caption)

# %%
charts.per_class_dots(result.per_class, "average precision", sort_by="LC2I-L1")

# %% [markdown]
# ## As an image gains other objects
#
# To test the paper's argument directly, add to each held-out image the patches of other held-out
# images that do *not* show the class, as if they were pasted beside it. No label changes, so a
# distance that ignored the other objects would keep its average precision.

# %%
test_bags, has_class, known = (
    extractor.transform(test),
    test.labels[:, column],
    test.known[:, column],
)
without_class = np.flatnonzero(known & ~has_class)
class_pile = taggers["C2I"].model_.class_patches(column).descriptors
rng, precisions = np.random.default_rng(random_state), {}
for added in 0, 2:
    scores = {"I2C": [], "C2I": []}
    for i in range(len(test)):
        others = rng.permutation(without_class[without_class != i])[:added]
        bag = np.vstack([test_bags[j] for j in [i, *others]])
        scores["I2C"].append(-i2c_distances(class_pile, [bag])[0] / len(bag))
        scores["C2I"].append(-c2i_distances(class_pile, [bag])[0])
    precisions[added] = {n: average_precision(has_class, s, known=known) for n, s in scores.items()}
by_added = pd.DataFrame(precisions).T.rename_axis("images added")
table(by_added.add_suffix(f", AP of “{label}”"), caption=caption)

# %% [markdown]
# One class and one draw say little. `crowding` runs this experiment for every class and ten draws,
# and averages.

# %%
crowded = crowding(taggers, test, random_state=random_state)
charts.lines(crowded, "held-out MAP")

# %%
change = crowded.iloc[-1] - crowded.iloc[0]
say(
    f"With {crowded.index[-1]} images added, MAP changes by:",
    ", ".join(f"{name} {value:+.3f}" for name, value in change.items()) + ".",
    f"Chance is {chance_map(test):.3f}, and a method that starts near it has little to lose.",
)

# %% [markdown]
# ## Summary
#
# - I2C and C2I are the same nearest-patch search, run in opposite directions.
# - Other objects dilute I2C. They cannot raise a C2I distance, but they can lower it for images
#   that lack the class, by offering chance matches.
# - C2I's promise rests on a pile that holds the object and little else. Image-level labels do not
#   give such a pile; it has to be learned, which is the subject of notebook 2.
#
# ## Things to try
#
# 1. Search with plain distances: put `np.sqrt` round what `nearest` returns. The first equality
#    then fails, as it should. Does the order of the three images change?
# 2. Set `patches_per_image = 10` and run everything again. Which method suffers most from a small
#    pile, and why might that be?
# 3. Set `label = "grass"`, a background that fills much of its images. How do the shares in Fig. 1
#    compare with those of the cat?
