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
# LC2I-L1 is told which images show a class, but never where. Do the patches that it keeps lie on
# the object? The paper's Fig. 2 suggests so, for cars. This notebook draws that figure, and then
# measures the same thing for every class.

# %% tags=["parameters"]
source = "scenes"  # The built-in synthetic set, another such as "msrc", or a folder of photos.
labels = None  # For a folder: its labels, if they are not found in it.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
label = None  # The class to look at closely. None picks one.
patches_per_image = 100  # Candidates drawn from each training image. None takes them all.
features = "classic"  # Those of the tagger in the widget. Or "dinov2", which needs that extra.
max_side = None  # The photos' working size in pixels.
margins = None  # Shares of each photo to ignore: [left, top, right, bottom].
device = None  # For "dinov2".
weights = None  # For "dinov2": a folder with the network.
strike = []  # Patches that the widget starts without, as it saves them.
random_state = 0

# %%
import numpy as np
import pandas as pd
from IPython.display import display

from c2i import Tagger, widgets
from c2i.datasets.named import open_source
from c2i.experiments.curation import CurationStudy
from c2i.experiments.on_object import weight_on_object
from c2i.experiments.splits import split_photos
from c2i.models import LC2IL1
from c2i.notebook.examples import describe, example_class, example_photo
from c2i.notebook.settings import check_parameters
from c2i.notebook.text import say, table
from c2i.notebook.training import configured_features
from c2i.plots import charts, photo_plots

check_parameters(globals())

# %%
origin = {"source": source, "labels": labels, "group_by": group_by, "gap": gap}
photos = open_source(**origin)
train, test = split_photos(photos, random_state)
label = example_class(train, test, label)
model = LC2IL1(patches_per_image=patches_per_image, random_state=random_state)
tagger = Tagger(features="sift", model=model, calibrate=False).fit(train)
say(describe(photos), f"The tagger learns from {len(train)} of them.")

# %% [markdown]
# ## The paper's Fig. 2
#
# The upper row shows the training photos that carry the most weight, with their kept patches. The
# lower row shows where *all* the kept patches find their nearest match in held-out photos. A
# thicker box is a heavier patch, and the dashed line is the class's mask, which training never saw.

# %%
photo_plots.selected_features(tagger, train, test, label)

# %% [markdown]
# ## One score, taken apart
#
# A score is minus a weighted sum of distances, so it splits exactly into one term per kept patch.
# `explain` measures each term from that patch's usual distance over the training images: a
# positive contribution is a better match than usual. The bias is the score of a photo in which
# every match is usual.

# %%
path = test.paths[example_photo(test, label)]
explanation = tagger.explain(path, label)
total = explanation.bias + sum(match.contribution for match in explanation.matches)
print("bias + contributions = score:", np.isclose(total, tagger.scores([path])[label].item()))

# %% tags=["nbval-ignore-output"]
strongest = pd.DataFrame(explanation.matches[:5])
strongest.index = pd.Index([match.source.name for match in explanation.matches[:5]], name="from")
table(strongest[["weight", "distance", "contribution"]])

# %% [markdown]
# The heat map blurs each contribution round the patch that it matched. Beside it is a photo
# without the class, where the same patches have to settle for whatever comes closest.

# %%
column = test.classes.index(label)
other = test[test.known[:, column] & ~test.labels[:, column]].paths[0]
photo_plots.heat_maps([explanation, tagger.explain(other, label)])

# %% [markdown]
# ## How much of the weight lies on the object?
#
# A patch counts as on the object when its centre is inside the class's mask. Compare with *any
# patch*, the share that a random choice would reach.

# %%
shares = weight_on_object(tagger, train, test)
if shares.empty:
    display(say("These images have no masks, so there is nothing to measure here."))
else:
    display(charts.per_class_dots(shares, "share inside the mask", sort_by="kept patches"))
    display(table(shares.mean().to_frame("mean over classes").T, ".1%"))

# %% [markdown]
# The figure at the top may flatter, so here is the class with the least weight on its object.

# %%
if not shares.empty:
    weakest = shares.dropna()["kept patches"].idxmin()
    display(photo_plots.selected_features(tagger, train, test, weakest))

# %% [markdown]
# ## Try it: strike a patch out
#
# What labels cannot separate, you can. This widget works on the project's default tagger, whose
# patches count for a class or against it (`docs/tagger.md`). Browse them, and see where each
# matches in validation photos, which are a quarter of the training photos. Striking one out also
# bars its look-alikes. *Save settings* writes the strikes to a parameter file, and
# `c2i report -f` then fits its model without them.

# %%
options = {"max_side": max_side, "margins": margins, "device": device, "weights": weights}
study = CurationStudy(train, configured_features(features, options), random_state)
shared = origin | options | {"features": features, "random_state": random_state}
widgets.curation_panel(study, label, strike, shared)

# %% [markdown]
# ## Summary
#
# - Every score is an exact sum over patches that can be looked at.
# - The objective rewards any patch that tells the class's images from the rest. The object does
#   that, but so does its usual surroundings, and the labels cannot separate the two.
# - Synthetic scenes make this easy, because each object is cut from one photograph. For real
#   images, set `source = "msrc"`, or see the share measured in `docs/class-to-image-results.md`.
#
# Notebook 4 turns from patches to whole images, and to the context of their labels.
