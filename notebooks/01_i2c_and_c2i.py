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
# **From which end should an image and a class be compared?** A photo shows a cat, a coffee cup and
# a lawn, and we want to know how far it is from the class *cat*.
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

# %% [markdown]
# ## A toy
#
# Let a patch be a point in the plane. The class has two patches. One image has two cat-like patches
# and one of a cup, far away. The other has no cat, only two patches that are not very unlike one.

# %%
import numpy as np

from c2i.plots import toys

toy_pile = np.array([[1, 1], [2, 1]])
toy_bags = {
    "cat and cup": np.array([[1, 2], [2, 2], [6, 4]]),
    "no cat": np.array([[3, 2], [3, 3]]),
}
toys.searches(toy_pile, toy_bags)

# %% [markdown]
# Each arrow leads to a nearest patch, and its number is the squared distance: the cup's is
# $4^2 + 3^2 = 25$. That one patch makes I2C prefer the wrong image. Under C2I nothing points at the
# cup.
#
# Both distances are built from this one operation, and differ only in which side searches (Eq. 1 is
# C2I).
#
# $$\mathrm{I2C} = \sum_{x \in \text{bag}} \; \min_{c \in \text{pile}} \|x - c\|^2 \qquad
# \mathrm{C2I} = \sum_{c \in \text{pile}} \; \min_{x \in \text{bag}} \|x - c\|^2$$


# %%
def nearest(patches: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.array([((others - patch) ** 2).sum(axis=1).min() for patch in patches])


for name, bag in toy_bags.items():
    print(f"{name}: I2C {nearest(bag, toy_pile).sum()}, C2I {nearest(toy_pile, bag).sum()}")

# %% [markdown]
# ## The images
#
# Every lesson has a cell like the next one, which chooses its data. Leave it as it is on a first
# reading. A part of the images is held out, and plays no part in training.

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
from c2i.datasets import labelled, open_source
from c2i.experiments import missing_classes, split_photos
from c2i.notebook import describe, say
from c2i.plots import photo_plots

photos = labelled(open_source(**origin_of(globals())))
train, test = split_photos(photos, random_state)
say(describe(photos), f"{len(test)} are held out.", *missing_classes(train, test))

# %%
photo_plots.gallery(photos)

# %% [markdown]
# ## A bag
#
# We follow one class, and start with a held-out photo of it. The paper's descriptor is SIFT, taken
# every 10 pixels. It counts the directions of the edges in a patch, in 128 numbers where the toy
# had two.

# %%
from c2i.notebook import configured_features, example_class, example_photo

label = example_class(train, test, label)
extractor = configured_features(features, {}, photos)
photo = example_photo(test, label)
photo_plots.bag(test.paths[photo], extractor)

# %% [markdown]
# ## The two distances on real bags
#
# The toy's `nearest` works in any number of dimensions. For now the class's pile comes from just
# four training images, so that its plain loop is fast enough.

# %%
import pandas as pd

from c2i.notebook import basis, one_class, table

taught = one_class(train, label)  # The training photos, and whether each is `relevant`.
class_bags = extractor.transform(taught.photos[taught.relevant][:4])
pile, few_bags = np.vstack(class_bags), extractor.transform(test[:3])
print(f"the pile of “{label}”, patches × dimensions:", pile.shape)

i2c = np.array([nearest(bag, pile).sum() for bag in few_bags])
c2i = np.array([nearest(pile, bag).sum() for bag in few_bags])
caption = basis(photos, features).caption
table(pd.DataFrame({"I2C": i2c, "C2I": c2i}).rename_axis("held-out image"), ".1f", caption)

# %% [markdown]
# The library computes the same with matrix products, in single precision. Its models turn the
# distances into scores, for which higher means likelier. `C2I` only changes the sign. `I2C` also
# divides by the image's number of patches, so that a large image is not far from every class.

# %%
from c2i.models import C2I, I2C, LC2IL1
from c2i.notebook import assert_equal
from c2i_core.distance import c2i_distances, i2c_distances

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
from c2i import Tagger, widgets
from c2i.plots import match_plots

sample = {"patches_per_image": patches_per_image, "random_state": random_state}
models = {"I2C": I2C(**sample), "C2I": C2I(**sample), "LC2I-L1": LC2IL1(**sample)}
taggers = {
    name: Tagger(features=extractor, model=model, calibrate=False).fit(train)
    for name, model in models.items()
}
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

# %% tags=["nbval-ignore-output"]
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
from c2i import compare
from c2i.experiments import chance_map, crowding, split_indices
from c2i.notebook import label_options
from c2i.plots import charts

relative = {
    "I2C, relative": I2C(relative=True, **sample),
    "C2I, relative": C2I(relative=True, **sample),
}
all_bags, splits = extractor.transform(photos), [split_indices(photos, random_state)]
result = compare(models | relative, all_bags, photos.labels, cv=splits, **label_options(photos))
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
from c2i_core.scoring import average_precision

held_out = one_class(test, label, extractor.transform(test))
without_class = np.flatnonzero(~held_out.relevant)
class_pile = taggers["C2I"].model_.class_patches(held_out.column).descriptors
rng, precisions = np.random.default_rng(random_state), {}
for added in 0, 2:
    scores = {"I2C": [], "C2I": []}
    for i in range(len(held_out.bags)):
        others = rng.permutation(without_class[without_class != i])[:added]
        bag = np.vstack([held_out.bags[j] for j in [i, *others]])
        scores["I2C"].append(-i2c_distances(class_pile, [bag])[0] / len(bag))
        scores["C2I"].append(-c2i_distances(class_pile, [bag])[0])
    precisions[added] = {n: average_precision(held_out.relevant, s) for n, s in scores.items()}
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

# %% [markdown]
# ## Exercises
#
# Edit a cell and run it again, or add one. Each solution runs in a new cell below the lesson, and
# its assertions hold for the default parameters.

# %% [markdown]
# **1.** In the toy, the pile is pure cat. Add two patches of lawn to it, at (5, 1) and (6, 1), and
# add one at (5, 1) to the image without a cat. Which image does C2I prefer now?
#
# <details><summary>Solution</summary>
#
# The wrong one. The lawn in the pile rewards any image with a lawn.
#
# ```python
# mixed_pile = np.vstack([toy_pile, [[5, 1], [6, 1]]])
# with_cat = nearest(mixed_pile, toy_bags["cat and cup"]).sum()
# with_lawn = nearest(mixed_pile, np.vstack([toy_bags["no cat"], [5, 1]])).sum()
# print(with_cat, with_lawn)
# assert with_lawn < with_cat
# ```
#
# </details>

# %% [markdown]
# **2.** Set `patches_per_image = 5`, and run all cells again. Does a small pile cost I2C or C2I
# more MAP, and why?
#
# <details><summary>Solution</summary>
#
# I2C loses more. It needs a close partner in the pile for every patch of the image. C2I adds up the
# pile's own patches, and a sample of them ranks the images much as all of them do.
#
# ```python
# small = {name: kind(patches_per_image=5) for name, kind in {"I2C": I2C, "C2I": C2I}.items()}
# smaller = compare(small, all_bags, photos.labels, cv=splits, **label_options(photos))
# lost = (result.summary["map"] - smaller.summary["map"]).dropna()
# print(lost)
# assert lost["I2C"] > lost["C2I"] + 0.03
# ```
#
# </details>

# %% [markdown]
# **3.** What would a pure pile be worth? `train.regions(i)[label]` is the object's mask in photo
# `i`, and `extractor.patches(train)[i]` has that photo's `descriptors` and their `centres`. Make
# one pile of the patches on the object and one of the rest, and compare the average precision of
# C2I.
#
# <details><summary>Solution</summary>
#
# The object's patches rank the images far better than the others do. No mask is needed to find
# such patches, as the next lesson shows.
#
# ```python
# piles = {"on the object": [], "off it": []}
# for i, image in enumerate(extractor.patches(train)):
#     if label in train.regions(i):
#         x, y = image.centres.astype(int).T
#         inside = train.regions(i)[label][y, x]
#         piles["on the object"].append(image.descriptors[inside])
#         piles["off it"].append(image.descriptors[~inside])
# by_pile = {
#     name: average_precision(held_out.relevant, -c2i_distances(np.vstack(parts), held_out.bags))
#     for name, parts in piles.items()
# }
# print(pd.Series(by_pile))
# assert by_pile["on the object"] > by_pile["off it"] + 0.2
# ```
#
# </details>

# %% [markdown]
# **Next:** [2. Learning the weights under an L1 penalty](02_l1_weights.ipynb)
