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
# # Which of the papers' claims hold?

# %% tags=["parameters"]
source = "scenes"  # The built-in synthetic set, another such as "msrc", a folder, or a .npz file.
labels = None  # For a folder: its labels, if they are not found in it.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
features = "sift,auto"  # The papers' and the tagger's. Or any of "dinov2", "classic", "hf:NAME".
protocol = "quick"  # "quick": one split and a sample. "paper": the papers' splits, and all patches.
n_splits = None  # A number of the first paper's splits, in place of the protocol's.
max_patches = None  # The most patches of a photo, in place of the protocol's.
n_classes = 70  # Only this many of the commonest classes are used.
n_tags = None  # Tags per photo. None takes the paper's number, or the usual number of labels.
random_state = 0
out = None  # A folder for claims.json.
resume = None  # A folder for finished parts, from which a stopped run goes on. None is out/parts.
scheduler = None  # The address of a Dask cluster to work on.

# How to read the labels, where that is not plain.
image_column = None
tags_column = None
separator = None  # What separates the tags in a cell.
classes = None  # The only classes to keep.
missing = None  # "unknown" or "absent": what it means if the labels say nothing.

# The features' options.
max_side = None  # The photos' working size in pixels.
margins = None  # Shares of each photo to ignore: [left, top, right, bottom].
device = None  # For a network, such as "cuda".
weights = None  # For a network: a folder with its weights.

# %%
from pathlib import Path

from IPython.display import display

from c2i import on_cluster
from c2i.datasets import open_source
from c2i.notebook import saved_in, say
from c2i.notebook.parameters import (
    OF_THE_CLAIMS,
    checked_claims_settings,
    checked_parameters,
    origin_of,
)
from c2i.report import claims_page

# %% tags=["nbval-ignore-output"]
parameters = checked_parameters(globals(), [*OF_THE_CLAIMS, "out", "resume", "scheduler"])
settings = checked_claims_settings({name: parameters[name] for name in OF_THE_CLAIMS})
parts = parameters["resume"] or (parameters["out"] and Path(parameters["out"], "parts"))
with on_cluster(parameters["scheduler"]):
    photos = open_source(**origin_of(parameters), or_bags=True)
    study = claims_page.run_study(photos, settings, parts)
display(*claims_page.verdicts(study))

# %% [markdown]
# ## How to read the verdicts

# %%
display(*claims_page.reading(study))

# %% [markdown]
# ## The data and the features

# %%
display(*claims_page.data(study, photos))

# %% [markdown]
# ## The first paper's methods
#
# | Method | Scores a photo by |
# |:--|:--|
# | C2I | How near each patch of the class's training photos comes to some patch of the photo |
# | I2C | How near each patch of the photo comes to some patch of the class |
# | LC2I-L1 | C2I over a few patches with learned weights. A larger C keeps more patches. |
# | LC2I-L1, small C and large C | The same with a C far below and far above the usual ones |
# | LC2I-L1-FS | The same patches without their weights |
# | LC2I-L2 | The same learning under an L2 penalty, which keeps more patches |
# | C2I-DVW-FS | C2I over the patches of the class's most exclusive patch types, or visual words |
# | LI2C | I2C with learned weights |
# | Local NBNN | Each patch's votes for the classes among its nearest training patches |
# | NBNN kernel | A classifier of the photo's I2C distances to all classes |
# | BoW | A classifier of the photo's counts of visual words: a bag of words |
# | C2I and I2C, relative | The distance less the photo's mean over all classes (not in the paper) |
# | Exemplars or Evidence | The model of c2i's own tagger for these features (not in the paper) |

# %% tags=["nbval-ignore-output"]
display(*claims_page.first_paper(study))

# %% [markdown]
# ## The second paper's metrics
#
# λ is the weight of context, so CML with λ = 0 has none. With half the graph, CML keeps only the
# stronger half of the links between classes. The discriminant metric is not in the paper: it
# stretches the directions that tell the classes apart. *From the identity* says how far a typical
# class's metric lies from Euclidean distance. At 0% the two cannot differ, and it may pass 100%.

# %% tags=["nbval-ignore-output"]
display(*claims_page.second_paper(study))

# %% [markdown]
# ## How to rerun it

# %% tags=["nbval-ignore-output"]
display(*claims_page.rerun(study, settings))

# %% tags=["saves-files"]
folder = Path(out).expanduser() if out else None
if folder:
    claims_page.save(study, settings, folder)
say(saved_in(folder))
