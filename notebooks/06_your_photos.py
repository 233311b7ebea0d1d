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
# **How well can your own tags be learned, and where does it go wrong?** This notebook leads from a
# folder of tagged photos to a saved tagger. Every step is one call that you can copy into a script,
# and `tagger_text` only picks examples and lays the results out.
#
# | Step | Call |
# |---|---|
# | Read | `photos = open_source(folder)` |
# | Learn | `tagger = Tagger().fit(train)` |
# | Measure | `tagger.evaluate(test)` |
# | Keep | `tagger.save(file)` and `Tagger.load(file)` |
# | Tag | `tagger.tag(paths)`, or `write_tags(tagger, [folder], file)` for a table |
# | Explain | `tagger.explain(path, label)` |
# | Check the labels | `tagger.doubtful_labels()` |
#
# ## A toy
#
# A ranking becomes tags at a **threshold**. Here a photo's score is the sum of two matches, and the
# photos in the shaded part reach the threshold.

# %%
import numpy as np

from c2i.plots import toys

toy_photos = np.array([[5, 5], [6, 3], [3, 4], [1, 3], [5, 3], [2, 4], [4, 1], [1, 1]])
toy_has_class, toy_threshold = np.arange(8) < 4, 5.5
toy_tagged = toy_photos.sum(axis=1) >= toy_threshold
toy_right = (toy_tagged & toy_has_class).sum()
print(f"precision {toy_right}/{toy_tagged.sum()}, recall {toy_right}/{toy_has_class.sum()}")

toy_methods = {"The score": lambda matches: matches.sum(axis=1)}
toys.scores(toy_photos, toy_has_class, toy_methods, ("match 1", "match 2"), threshold=toy_threshold)

# %% [markdown]
# **Precision** is the share of the tags that is right, and **recall** the share of the labels that
# is found. A tagger chooses each class's threshold to balance the two.
#
# ## What was read
#
# Set `source` and `new_photos`, and run all cells. [Your own photos](../docs/your-data.md) lists
# the kinds of labels that are read. If you have no labels yet, start with [a review](review.ipynb).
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
strike = []  # Patches to do without, as notebook 8 saves them.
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
from c2i.notebook.parameters import checked_parameters, origin_of

# Refuse a wrong parameter, and turn text from papermill, such as "1e-2", into a value.
parameters = "source labels group_by gap features max_side margins device weights strike label"
parameters += " new_photos out random_state image_column tags_column separator classes missing"
globals().update(checked_parameters(globals(), parameters))

# %%
from pathlib import Path
from tempfile import TemporaryDirectory

from c2i.notebook import configured_features, kept_example_folders, unused_name

options = {"max_side": max_side, "margins": margins, "device": device, "weights": weights}
extractor = configured_features(features, options, source or "scenes")
if source is None:  # The example's photos and answers lie in the cache. Its results are temporary.
    scratch = TemporaryDirectory()
    source, examples = map(str, kept_example_folders())
    new_photos, out = new_photos or examples, out or str(Path(scratch.name, "my-tagger"))
folder = (Path(out).expanduser() if out else unused_name(Path("my-tagger"))).absolute()

# %% [markdown]
# `open_source` is `read_collection`, but also takes the name of a data set. Read its remarks before
# you train. A photo that is not labelled is never taken for a photo without the class.

# %%
from IPython.display import display

from c2i.datasets import open_source, without_test_part
from c2i.notebook import bullets, check_before_training, describe, say, table, tagger_text
from c2i.plots import explanation_figure, photo_plots

photos = open_source(**origin_of(globals()))
check_before_training(photos, label=label, new_photos=new_photos, out=folder)
display(say(describe(photos)), tagger_text.class_counts(photos), photo_plots.gallery(photos))
bullets(tagger_text.reading_notes(photos), if_none="Every file was read without a remark.")

# %% [markdown]
# ## A test model
#
# To measure honestly, a first tagger learns from three quarters of the photos and is tested on the
# rest. Correcting a label does not change which photos are held out.

# %% tags=["nbval-ignore-output"]
from c2i import Tagger
from c2i.experiments import chance_map, split_photos
from c2i.tagger import as_strikes, write_tags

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
# `result.per_class` is a DataFrame. **Average precision (AP)** is 1 when all photos of the class
# rank first, whatever the threshold. The weakest classes come first here. More photos help them
# most; for small objects, so does a larger `max_side`.

# %% tags=["nbval-ignore-output"]
weakest_first = result.per_class[["precision", "recall", "AP", "photos"]].sort_values("AP")
table(weakest_first, {"precision": ".0%", "recall": ".0%", "AP": ".2f"})

# %% [markdown]
# These are the worst of `result.errors`. Look for a pattern, such as a background that the model
# takes for the class. [Notebook 8](08_curation.ipynb) can strike such patches out.

# %% tags=["nbval-ignore-output"]
display(*tagger_text.worst_errors(result))

# %% [markdown]
# ## The saved model
#
# The tagger to keep learns from all the photos, but for any that your labels set aside as a test
# part. **Everything below is about this one.** Its figures, which `tagger.quality()` returns, come
# from cross-validation and are a little high. The file holds a small crop of each kept patch, and
# the photos' names. `Tagger.load` opens it, and so does `c2i tag`.

# %% tags=["nbval-ignore-output"]
tagger = Tagger(features=extractor, strike=strikes, random_state=random_state)
tagger.fit(without_test_part(photos)).save(folder / "model.c2i")
display(say(f"Saved {folder / 'model.c2i'}"), tagger_text.saved_model_table(tagger))
display(*tagger_text.unchecked_notice(tagger))

# %% [markdown]
# ## Tag new photos
#
# `write_tags` goes through a folder of any size, and writes each photo's tags and probabilities.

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
# likeliest tag that a new photo was given, and its probability is the one in predicted.csv. If no
# new photo has one, a labelled photo stands in. Put any path and class in their place.

# %% tags=["nbval-ignore-output"]
photo, name = tagger_text.photo_to_explain(photos, predicted if new_photos else None, label, tagger)
explanation = tagger.explain(photo, name)
print(f"the tags of {photo.name}:", ", ".join(tagger.tag([photo])[0]))
explanation_figure(explanation)

# %% [markdown]
# ## Doubtful labels
#
# Where the model disagrees most with a label, the label is often at fault.

# %% tags=["nbval-ignore-output"]
display(*tagger_text.doubtful_labels(tagger, photos))
display(*tagger_text.doubts_table(tagger, unused_name(folder / "doubtful-labels.csv")))

# %% [markdown]
# Correct them in your own labels, or answer yes or no below. The answers are saved in
# c2i-answers.csv beside the photos, and [replace those labels](../docs/review.md) when you
# run this notebook again. A label that you have answered is not doubted again.

# %% tags=["nbval-ignore-output"]
from c2i import Review, widgets

if photos.dataset is None:
    review = Review(photos.root, features=extractor, wait=False)
    display(widgets.review_panel(review, doubts=tagger.doubtful_labels()))

# %% [markdown]
# ## Summary
#
# - The test model's figures say what to expect of new photos *like these*.
# - Errors and doubtful labels show what to mend: labels, more photos of a weak class, or features.
# - `c2i report` does all this in one command, adds baselines, and writes a page to send.
# - `c2i tag --xmp` hands the tags to [a photo manager](../docs/photo-managers.md).

# %% [markdown]
# ## Exercises
#
# Edit a cell and run it again, or add one. Each solution runs in a new cell below the lesson, and
# its assertions hold for the default parameters.

# %% [markdown]
# **1.** Change `toy_threshold` until every tag in the toy is right. What does that cost in recall?
# Then do the same with `tagger.tag(paths, min_probability=0.99)` on the new photos.
#
# <details><summary>Solution</summary>
#
# Above 8 the precision is 2/2, and the recall falls from 3/4 to 2/4. A higher threshold only ever
# takes tags away.
#
# ```python
# strict = toy_photos.sum(axis=1) >= 8.5
# assert toy_has_class[strict].tolist() == [True, True]
#
# paths = sorted(Path(new_photos).glob("*.png"))
# usual, sure = tagger.tag(paths), tagger.tag(paths, min_probability=0.99)
# print(sum(map(len, usual)), "tags, of which", sum(map(len, sure)), "are sure")
# assert all(set(few) <= set(many) for few, many in zip(sure, usual, strict=True))
# assert sure != usual
# ```
#
# </details>

# %% [markdown]
# **2.** Write the script that you would run tomorrow. It loads the saved model, and lists the new
# photos by their probability of showing coffee.
#
# <details><summary>Solution</summary>
#
# The file is all that the script needs. `probabilities` returns a DataFrame of photos × classes.
#
# ```python
# loaded = Tagger.load(folder / "model.c2i")
# coffee = loaded.probabilities(sorted(Path(new_photos).glob("*.png")))["coffee"]
# print(coffee.sort_values(ascending=False).rename(lambda path: Path(path).name))
# assert "coffee" in loaded.tag([coffee.idxmax()])[0]
# ```
#
# </details>

# %% [markdown]
# **3.** Three labels were turned round: “cat” in scene 3, “coffee” in scene 17, and
# “rocket” in scene 42. How far down `tagger.doubtful_labels()` must you read to find them all?
#
# <details><summary>Solution</summary>
#
# They are among the first few of about 400 labels. The doubts after them are the model's errors.
#
# ```python
# doubts = tagger.doubtful_labels(6)
# doubted = {(Path(path).stem, tag) for path, tag in doubts[["path", "class"]].to_numpy()}
# print(sorted(doubted))
# assert doubted >= {("scene-0003", "cat"), ("scene-0017", "coffee"), ("scene-0042", "rocket")}
# ```
#
# </details>

# %% [markdown]
# **Next:** this was the last lesson. To teach tags to a folder that has no labels yet, go on to
# [a review](review.ipynb).
