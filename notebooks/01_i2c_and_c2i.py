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
label = None  # The class to look at closely. None picks one.
patches_per_image = 100  # Candidates drawn from each training image. None takes them all.
random_state = 0

# %%
import numpy as np

from c2i import Tagger, compare, widgets
from c2i.datasets.collection import labelled
from c2i.datasets.named import open_source
from c2i.experiments.crowded_images import crowding
from c2i.experiments.splits import chance_map, split_indices, split_photos
from c2i.features import DenseSIFT
from c2i.models import C2I, I2C, LC2IL1
from c2i.notebook.examples import describe, example_class, example_photo
from c2i.notebook.settings import check_parameters
from c2i.notebook.text import say, table
from c2i.plots import charts, photo_plots
from c2i.plots.match_plots import match_arrows
from c2i_core.distance import nearest_distances

check_parameters(globals())

# %% [markdown]
# ## The images
#
# The set's own test or validation images, or else a quarter of them all, are held out. They play no
# part in training.

# %%
photos = labelled(open_source(source, labels, group_by=group_by, gap=gap))
train, test = split_photos(photos, random_state)
label = example_class(train, test, label)
say(describe(photos), f"{len(test)} are held out. The class to follow is “{label}”.")

# %%
photo_plots.gallery(photos)

# %% [markdown]
# ## Nearest patches
#
# The descriptor is SIFT, taken every 10 pixels. Both distances are built from one operation: for
# each patch on one side, the squared distance to its nearest patch on the other.


# %%
def by_brute_force(patches: np.ndarray, bag: np.ndarray) -> list[float]:
    return [((bag - patch) ** 2).sum(axis=1).min() for patch in patches]


# %% [markdown]
# `nearest_distances` does the same with matrix products, for many bags at once.

# %%
bags = DenseSIFT().transform(photos)
fast = nearest_distances(bags[0], [bags[1]])[0]
print("patches × dimensions:", bags[0].shape)
print("equal to brute force:", np.allclose(fast, by_brute_force(bags[0], bags[1])))

# %% [markdown]
# ## The paper's Fig. 1, with real matches
#
# Below is one held-out photo, with the class outlined where there is a mask. The small squares are
# training patches of the class. An arrow starts at the patch that searches, and is red when its end
# in the photo lies on the object. The arrows are a random sample; the titles count all matches.

# %%
sample = {"patches_per_image": patches_per_image, "random_state": random_state}
models = {"I2C": I2C(**sample), "C2I": C2I(**sample), "LC2I-L1": LC2IL1(**sample)}
taggers = {
    name: Tagger(features="sift", model=model, calibrate=False).fit(train)
    for name, model in models.items()
}
photo = example_photo(test, label)
match_arrows(taggers, test, photo, label, random_state)

# %% [markdown]
# I2C has no choice: the object gets just its share of the photo's patches. Plain C2I does have a
# choice, but its pile holds everything in the class's training images, background included, and
# background patches seek out background. The third panel looks ahead to notebook 2, where LC2I-L1
# learns which patches of the pile to keep.
#
# ## Try it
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
facts = {"groups": photos.groups, "known": photos.known, "classes": photos.classes}
result = compare(models, bags, photos.labels, cv=[split_indices(photos, random_state)], **facts)
table(result.summary[["map"]].rename(columns={"map": "held-out MAP"}))

# %%
charts.per_class_dots(result.per_class, "average precision", sort_by="LC2I-L1")

# %% [markdown]
# ## As an image gains other objects
#
# To test the paper's argument directly, add to each held-out image the patches of other held-out
# images that do *not* show the class, as if they were pasted beside it. No label changes, so a
# distance that ignored the other objects would keep its MAP.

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
