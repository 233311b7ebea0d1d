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
# # Image tagging report

# %% tags=["parameters"]
source = "scenes"  # The built-in synthetic set, another such as "msrc", or a folder of photos.
labels = None  # For a folder: its labels, if they are not found in it.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
protocol = "quick"  # "quick": one split and a sample of patches. "paper": ten folds and all.
random_state = 0
out = None  # A folder for results.json and model.c2i.
scheduler = None  # The address of a Dask cluster to work on.
reuse = None  # A private folder in which the reports of a sweep share what they fit.

# How to read the labels, where that is not plain.
image_column = None
tags_column = None
separator = None  # What separates the tags in a cell.
classes = None  # The only classes to keep.
missing = None  # "unknown" or "absent": what it means if the labels say nothing.

# The tagger.
features = "auto"  # DINOv2's regions, but "classic" on the scenes. Or "dinov2", "sift", "hf:NAME".
max_side = None  # The photos' working size in pixels.
margins = None  # Shares of each photo to ignore: [left, top, right, bottom].
device = None  # For a network, such as "cuda".
weights = None  # For a network: a folder with its weights.
strike = []  # Patches to do without, as notebook 8 saves them.

paper_features = None  # For the papers' methods, such as "sift". None takes the tagger's.

# The class-to-image paper's methods; see notebook 2.
patches_per_image = 100
C = None
relative_C = None  # None chooses it inside the training images.
l2 = 0.0
solver = "exact"  # Or "paper", for Algorithm 1.

# Annotation; see notebook 4.
vectors = None  # "paper" or "dinov2". None builds them on the papers' methods' features.
n_classes = 70
n_tags = None
context_weight = 0.1
threshold = 0.1
dissimilar_weight = 0.0
scale = None  # None chooses it inside the training images.

# %%
from pathlib import Path

from IPython.display import display

from c2i import on_cluster
from c2i.datasets import open_source
from c2i.notebook import Settings, checked_settings, saved_in, say
from c2i.notebook.parameters import checked_parameters, origin_of
from c2i.report import evaluate, sections
from c2i.tagger import check_destination

# %% tags=["nbval-ignore-output"]
parameters = checked_parameters(globals(), [*Settings.model_fields, "out", "scheduler", "reuse"])
settings = checked_settings({name: parameters[name] for name in Settings.model_fields})
if parameters["out"]:
    check_destination(Path(parameters["out"]).expanduser() / "model.c2i")
with on_cluster(parameters["scheduler"]):
    photos = open_source(**origin_of(parameters))
    findings = evaluate(photos, settings, parameters["reuse"] and Path(parameters["reuse"]))
display(*sections.summary(findings))

# %% [markdown]
# ## The two papers on these photos

# %% tags=["nbval-ignore-output"]
display(*sections.papers(findings))

# %% [markdown]
# ## Which classes to trust

# %% tags=["nbval-ignore-output"]
display(*sections.trust(findings))

# %% [markdown]
# ## What to do next

# %% tags=["nbval-ignore-output"]
display(*sections.next_steps(findings))

# %% [markdown]
# ## The unlabelled photos

# %% tags=["nbval-ignore-output"]
display(*sections.unlabelled(findings))

# %% [markdown]
# ## The data

# %%
display(*sections.data(findings))

# %% [markdown]
# ## Doubtful labels

# %% tags=["nbval-ignore-output"]
display(*sections.doubts(findings))

# %% [markdown]
# ## The test model's worst errors
#
# These are held-out photos, each with a class's probability and its threshold.

# %% tags=["nbval-ignore-output"]
display(*sections.held_out_errors(findings))

# %% [markdown]
# ## The saved model's evidence
#
# Each class has one of its photos, and a map of what speaks for the class (red) and against it
# (blue). The saved model may have learned from that photo. Below are the training patches that
# count for the class, in red, and against it, in blue. They often show the class's surroundings.

# %% tags=["nbval-ignore-output"]
display(*sections.evidence(findings))

# %% [markdown]
# ## The methods compared
#
# For each class, a method ranks the held-out photos. **Average precision (AP)** is 1 when all the
# class's photos come first, and **MAP** is its mean over classes.

# %%
display(*sections.methods(findings))

# %% [markdown]
# ## The test model, class by class
#
# These figures are from the held-out photos, and the last column counts those with the class. The
# test model has its own thresholds, which differ from the saved model's.

# %% tags=["nbval-ignore-output"]
display(*sections.classes(findings))

# %% [markdown]
# ## The second paper's annotator
#
# The graph shows which classes occur together. On a narrow screen, scroll it sideways.

# %%
display(*sections.context(findings))

# %% [markdown]
# ## How to rerun it

# %% tags=["nbval-ignore-output"]
display(*sections.rerun(findings))

# %% tags=["saves-files"]
folder = Path(out).expanduser() if out else None
if folder:
    findings.save(folder)
say(saved_in(folder))
