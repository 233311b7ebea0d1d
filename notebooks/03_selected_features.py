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
# the object? The paper's Fig. 2 suggests so, for cars. This notebook draws that figure, and
# measures the same thing for every class. Then it catches a model that has learned the wrong thing,
# and mends it by striking out a patch.

# %% tags=["parameters"]
source = "scenes"  # The built-in synthetic set, another such as "msrc", or a folder of photos.
labels = None  # For a folder: its labels, if they are not found in it.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
label = None  # The class to look at closely. None picks one.
patches_per_image = 100  # Candidates drawn from each training image. None takes them all.
paper_features = None  # Those of LC2I-L1. None takes `features` if you name any, and else "sift".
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
import numpy as np
import pandas as pd
from IPython.display import display

from c2i import Collection, Tagger, read_collection, widgets
from c2i.datasets import open_source
from c2i.experiments import CurationStudy, split_photos, weight_on_object
from c2i.features import Classic
from c2i.models import LC2IL1
from c2i.notebook import (
    basis,
    configured_features,
    describe,
    example_class,
    example_photo,
    say,
    table,
    watermarked_scenes,
)
from c2i.notebook.equalities import assert_equal
from c2i.notebook.parameters import checked_parameters, origin_of
from c2i.plots import charts, explanation_figure, photo_plots
from c2i.tagger.configuring import features_name
from c2i_core.scoring import average_precision

# Refuse a wrong parameter, and turn text from papermill, such as "1e-2", into a value.
parameters = "origin label patches_per_image paper_features features max_side margins"
parameters += " device weights strike random_state"
globals().update(checked_parameters(globals(), parameters))

# %%
origin = origin_of(globals())
photos = open_source(**origin)
train, test = split_photos(photos, random_state)
label = example_class(train, test, label)
model = LC2IL1(patches_per_image=patches_per_image, random_state=random_state)
about = basis(photos, paper_features or ("sift" if features == "auto" else features))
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
photo_plots.selected_features(tagger, train, test, label)

# %% [markdown]
# ## One score, taken apart
#
# Each kept patch $k$ looks for its nearest patch in the photo, and finds it at a squared distance
# $d_k$. The score is $-\sum_k w_k d_k$, so it splits exactly into one term per kept patch.


# %%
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
strongest = pd.DataFrame(explanation.matches[:5])
strongest.index = pd.Index([match.source.name for match in explanation.matches[:5]], name="from")
table(strongest[["weight", "distance", "contribution"]], caption=about.caption)

# %% [markdown]
# The heat map blurs each contribution round the patch that it matched. Beside it is a photo
# without the class, where the same patches have to settle for whatever comes closest.

# %%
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
    display(table(shares.mean().to_frame("mean over classes").T, ".1%", about.caption))

# %% [markdown]
# The figure at the top may flatter, so here is the class with the least weight on its object.

# %%
if not shares.empty:
    weakest = shares.dropna()["kept patches"].idxmin()
    display(photo_plots.selected_features(tagger, train, test, weakest))

# %% [markdown]
# ## A cue that should not count
#
# A model learns whatever tells a class's photos from the rest. Suppose that all your cat photos
# came from one agency, which put its watermark on them. Here that has happened to a copy of the
# synthetic scenes, whatever `source` is: in training, the cats and only the cats have a © in the
# corner. Among the validation photos every second one has it, cat or not.

# %%
marked_folder = watermarked_scenes(random_state)
marked_train, _ = split_photos(read_collection(marked_folder), random_state)
marked_study = CurationStudy(marked_train, Classic(), random_state)
fitting, validation = marked_study.photos, marked_study.validation
cat = fitting.classes.index("cat")
cats_only = Collection(fitting.paths, ["cat"], fitting.labels[:, [cat]])  # One class fits faster.
marked_tagger = Tagger(features="classic", calibrate=False, random_state=random_state).fit(
    cats_only
)

has_cat = validation.labels[:, cat]
before = marked_tagger.scores(validation)["cat"].to_numpy()
false_alarm = validation.paths[np.where(has_cat, -np.inf, before).argmax()]
photo_plots.ranking(validation, before, "cat")

# %% [markdown]
# ## The evidence model's score
#
# With classic features, a tagger's default model is `Evidence`. It is not in the paper
# ([the tagger's manual](../docs/tagger.md)), and changes the sum in three ways. A weight may be
# negative, for a patch that speaks against the class. Distances are measured between principal
# components. And a match counts 1 at best and fades to 0, on the patch's own scale $\sigma_k$, so
# one bad match costs little:
#
# $$\text{score} = \text{bias} + \sum_k w_k \exp(-d_k / \sigma_k)$$
#
# Here it is for the photo without a cat that scores highest.

# %%
evidence = marked_tagger.model_
kept = evidence.class_patches(0)
(bag,) = marked_tagger.features_.transform([false_alarm])
patches, bag = ((x - evidence.origin_) @ evidence.axes_ for x in (kept.descriptors, bag))
terms = kept.weights * np.exp(-nearest(patches, bag) / kept.typical)  # `typical` holds σ.
score = evidence.intercepts_[0] + terms.sum()

# The library rounds descriptors to search faster, which moves a score in its third decimal.
why = marked_tagger.explain(false_alarm, "cat")
assert_equal("equal to the tagger's score", score, why.score, rtol=0, atol=0.01)

# %% [markdown]
# The largest terms show what the model took for a cat.

# %%
explanation_figure(why)

# %% [markdown]
# ## Striking it out
#
# No label can tell the model that the © is beside the point, but you can. `refit` learns again
# without the patches that you strike. It also bars their look-alikes in all the training photos,
# and whatever overlaps those, or the © of the next photo would take over. One strike will do.

# %%
marked_tagger.refit(cats_only, strike=why.strongest_for(1))
after = marked_tagger.scores(validation)["cat"].to_numpy()
say(
    f"The validation AP of “cat” was {average_precision(has_cat, before):.3f}.",
    f"After the strike it is {average_precision(has_cat, after):.3f}.",
)

# %%
photo_plots.ranking(validation, after, "cat")

# %% [markdown]
# ## The widget
#
# Browse a class's patches, and see where each matches in validation photos, which are a quarter of
# the training photos. With `source = "scenes"` these are the watermarked scenes: move *Patch* to
# one that shows the ©, and strike it out. Any other source is used as it is.
#
# *Save settings* writes the strikes to a parameter file, and `c2i report -f` then fits its model
# without them. *Load* reads such a file.

# %%
if source == "scenes":
    curated, curated_origin = marked_train, origin | {"source": str(marked_folder)}
else:
    curated, curated_origin = train, origin
options = {"max_side": max_side, "margins": margins, "device": device, "weights": weights}
features = features_name(features, options, source)
study = CurationStudy(curated, configured_features(features, options), random_state)
shared = curated_origin | options | {"features": features, "random_state": random_state}
widgets.curation_panel(study, label, strike, shared)

# %% [markdown]
# ## Summary
#
# - Every score is an exact sum over patches that can be looked at.
# - The objective rewards any patch that tells the class's images from the rest. The object does
#   that, but so do its usual surroundings, or a watermark, and the labels cannot separate them.
# - A wrong score names the patches behind it, and striking those out mends the model.
# - Synthetic scenes make this easy, because each object is cut from one photograph. For real
#   images, set `source = "msrc"`, or see the share measured in
#   [the class-to-image results](../docs/class-to-image-results.md).
#
# ## Things to try
#
# 1. In the widget, strike out a patch that really shows a cat. Why does that change so much less
#    than striking the ©?
# 2. Cut the corner off instead: set `margins = [0, 0.16, 0, 0]`, and read the widget's AP before
#    any strike. Which cure would you choose if the watermark moved about?
# 3. Sort `terms`, and add them up from the largest. How many does it take to reach half of the
#    positive evidence? Compare with `contributions`, which come from LC2I-L1.
#
# Notebook 4 turns from patches to whole images, and to the context of their labels.
