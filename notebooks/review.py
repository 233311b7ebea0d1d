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
# # Review a folder
#
# Choose **Run > Run All Cells**, also after a restart of the kernel. Every answer is saved at once.
#
# 1. Name a tag, and find it by words, or click on its object in a few photos under **Browse**.
# 2. Answer a few pages of **Questions**.
# 3. **Check** a random sample, to learn how many of the tags are right.
# 4. **Save** writes the tags for [your photo manager](../docs/photo-managers.md).
#
# [The manual](../docs/review.md) has the details.

# %% tags=["parameters"]
source = None  # Your folder of photos. None takes a temporary copy of the synthetic scenes.
answers = None  # A file for the answers. None keeps c2i-answers.csv in that folder.
siglip = None  # A folder with SigLIP's files. None downloads them when you first search by words.
features = "auto"  # DINOv2, which is downloaded once. Or "classic", or "hf:NAME".
max_side = None  # The photos' working size in pixels.
margins = None  # Shares of each photo to ignore: [left, top, right, bottom].
device = None  # For a network, such as "cuda".
weights = None  # For a network: a folder with its weights.

# %%
from pathlib import Path
from tempfile import TemporaryDirectory

from c2i import Review
from c2i.notebook import configured_features, example_folders
from c2i.notebook.parameters import checked_parameters
from c2i.widgets import review_panel

# Refuse a wrong parameter, and turn text from papermill, such as "1e-2", into a value.
parameters = "source answers siglip features max_side margins device weights"
globals().update(checked_parameters(globals(), parameters))

options = {"max_side": max_side, "margins": margins, "device": device, "weights": weights}
extractor = configured_features(features, options, source or "scenes")
if source in (None, "scenes"):
    scratch = TemporaryDirectory()
    source, _ = example_folders(Path(scratch.name))
review = Review(source, features=extractor, answers=answers, siglip=siglip, wait=False)

# %% tags=["nbval-ignore-output"]
review_panel(review)
