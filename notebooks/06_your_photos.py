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
# # 6. Your own photos
#
# From a folder of tagged photos to a saved tagger, with a look at its mistakes on the way. Set
# `source` and `new_photos`, and run all cells. [Your own photos](../docs/your-data.md) lists the
# kinds of labels that are read. If you have no labels yet, start with [a review](review.ipynb).
#
# Until you do, the notebook works on synthetic scenes with some planted faults: a broken file, a
# row without a photo, photos without a row, and three wrong labels.

# %% tags=["parameters"]
source = None  # Your folder of photos. On Windows, write it as r"C:\Photos".
labels = None  # Their labels, if they are not found in that folder.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
features = "auto"  # DINOv2, which is downloaded once. Or "classic", or "hf:NAME".
max_side = None  # The photos' working size in pixels.
margins = None  # Shares of each photo to ignore: [left, top, right, bottom].
device = None  # For a network, such as "cuda".
weights = None  # For a network: a folder with its weights.
strike = []  # Patches to do without, as notebook 3 saves them.
label = None  # The class to explain. None picks one.
new_photos = None  # A folder of photos to tag.
out = None  # A folder for the results. None makes a new one beside this notebook.
random_state = 0

# How to read the labels, where that is not plain.
image_column = None
tags_column = None
separator = None  # What separates the tags in a cell.
classes = None  # The only classes to keep.
missing = None  # "unknown" or "absent": what it means if the labels say nothing.

# %%
from pathlib import Path
from tempfile import TemporaryDirectory

from IPython.display import display

from c2i import Review, Tagger
from c2i.datasets import open_source, without_test_part
from c2i.experiments import chance_map, split_photos
from c2i.notebook import (
    bullets,
    check_before_training,
    configured_features,
    describe,
    kept_example_folders,
    say,
    tagger_text,
    unused_name,
)
from c2i.notebook.parameters import checked_parameters
from c2i.plots import explanation_figure, photo_plots
from c2i.tagger import as_strikes, write_tags
from c2i.widgets import review_panel

# Refuse a wrong parameter, and turn text from papermill, such as "1e-2", into a value.
parameters = "source labels group_by gap features max_side margins device weights strike label"
parameters += " new_photos out random_state image_column tags_column separator classes missing"
globals().update(checked_parameters(globals(), parameters))

# %%
options = {"max_side": max_side, "margins": margins, "device": device, "weights": weights}
extractor = configured_features(features, options, source or "scenes")
if source is None:  # The example's photos and answers lie in the cache. Its results are temporary.
    scratch = TemporaryDirectory()
    source, examples = map(str, kept_example_folders())
    new_photos, out = new_photos or examples, out or str(Path(scratch.name, "my-tagger"))
folder = (Path(out).expanduser() if out else unused_name(Path("my-tagger"))).absolute()

# %% [markdown]
# ## What was read
#
# `open_source` is `read_collection`, but also takes the name of a data set. Read its remarks before
# you train. A photo that is not labelled is never taken for a photo without the class.

# %%
reading = {"image_column": image_column, "tags_column": tags_column, "separator": separator}
reading |= {"classes": classes, "missing": missing, "group_by": group_by, "gap": gap}
photos = open_source(source, labels, **reading)
check_before_training(photos, label=label, new_photos=new_photos, out=folder)
display(say(describe(photos)), tagger_text.class_counts(photos), photo_plots.gallery(photos))
bullets(tagger_text.reading_notes(photos), if_none="Every file was read without a remark.")

# %% [markdown]
# ## A test model
#
# To measure honestly, a first tagger learns from three quarters of the photos and is tested on the
# rest. Correcting a label does not change which photos are held out.

# %% tags=["nbval-ignore-output"]
strikes = as_strikes(strike, photos, extractor)

train, test = split_photos(photos, random_state)
test_model = Tagger(features=extractor, strike=strikes, random_state=random_state).fit(train)
result = test_model.evaluate(test)

display(*tagger_text.split_warning(test))
say(
    f"The test model tagged {len(test)} held-out photos.",
    tagger_text.tag_accuracy(result),
    f"Its mean AP is {result.map:.3f}, where a random order gives {chance_map(test):.3f}.",
)

# %% [markdown]
# **Precision** is the share of a class's tags that is right, and **recall** the share of its labels
# that is found. A photo gets a tag when its probability reaches the class's own **threshold**.
# **Average precision (AP)** is 1 when all photos of the class rank first. The weakest classes come
# first. More photos help them most; for small objects, so does a larger `max_side`.

# %% tags=["nbval-ignore-output"]
tagger_text.held_out_table(result)

# %% [markdown]
# These are the test model's worst errors. Look for a pattern, such as a background that it takes
# for the class. [Notebook 3](03_selected_features.ipynb) can strike such patches out.

# %% tags=["nbval-ignore-output"]
display(*tagger_text.worst_errors(result))

# %% [markdown]
# ## The saved model
#
# The tagger to keep learns from all the photos, but for any that your labels set aside as a test
# part. **Everything below is about this one.** Its figures come from cross-validation, and are a
# little high. The file holds a small crop of each kept patch, and the photos' names. `Tagger.load`
# opens it, and so does `c2i tag`.

# %% tags=["nbval-ignore-output"]
tagger = Tagger(features=extractor, strike=strikes, random_state=random_state)
tagger.fit(without_test_part(photos)).save(folder / "model.c2i")
display(say(f"Saved {folder / 'model.c2i'}"), tagger_text.saved_model_table(tagger))
display(*tagger_text.unchecked_notice(tagger))

# %% [markdown]
# ## Tag new photos

# %% tags=["nbval-ignore-output"]
predicted = folder / "predicted.csv"
if new_photos:
    counts = write_tags(tagger, [Path(new_photos).expanduser()], predicted)
    display(say(f"Wrote {predicted} ({counts})."), tagger_text.first_tags(predicted))
else:
    display(say("Set new_photos to a folder, and its photos are tagged here."))

# %% [markdown]
# ## One photo explained
#
# A score is a sum over matches between the photo and patches of the training photos. This is the
# new photo with the surest tag, and its probability is the one in predicted.csv. Without new
# photos it is a labelled one, which the model has learned from. Put any path in its place.

# %% tags=["nbval-ignore-output"]
photo, name = tagger_text.photo_to_explain(photos, predicted if new_photos else None, label)
explanation_figure(tagger.explain(photo, name))

# %% [markdown]
# ## Doubtful labels
#
# Where the model disagrees most with a label, the label is often at fault.

# %% tags=["nbval-ignore-output"]
display(*tagger_text.doubtful_labels(tagger, photos))
display(*tagger_text.doubts_table(tagger, unused_name(folder / "doubtful-labels.csv")))

# %% [markdown]
# Correct them in your own labels, or answer yes or no below. The answers are saved in
# c2i-answers.csv beside the photos, and [replace those labels](../docs/review.md#answers) when you
# run this notebook again. A label that you have answered is not doubted again.

# %% tags=["nbval-ignore-output"]
if photos.dataset is None:
    review = Review(photos.root, features=extractor, wait=False)
    display(review_panel(review, doubts=tagger.doubtful_labels()))

# %% [markdown]
# ## Summary
#
# - The test model's figures say what to expect of new photos *like these*.
# - Errors and doubtful labels show what to mend: labels, more photos of a weak class, or features.
# - `c2i report` does all this in one command, adds baselines, and writes a page to send.
# - `c2i tag --xmp` hands the tags to [a photo manager](../docs/photo-managers.md).
