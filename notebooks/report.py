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
labels = None  # For a folder: its CSV file of labels.
protocol = "quick"  # "quick": one split and a sample of patches. "paper": ten folds and all.
patches_per_image = 100  # The size of that sample.
C = None  # The paper's absolute C. None uses relative_C.
relative_C = None  # C over each class's critical C. None chooses it inside the training images.
solver = "exact"  # "exact", or "paper" for Algorithm 1.
n_tags = None  # Tags per image for the annotator. None takes the usual number of labels.
random_state = 0
results_file = None  # Where to write the figures as JSON.

# %%
from pathlib import Path

from IPython.display import display

from c2i_core.datasets.named import open_source
from c2i_core.workbook import annotation_text, charts, graph_plots, photo_plots
from c2i_core.workbook.examples import describe
from c2i_core.workbook.report_content import MAIN_METHOD, evaluate
from c2i_core.workbook.settings import Settings, checked_settings
from c2i_core.workbook.text import bullets, say, table

# %%
settings = checked_settings({name: globals()[name] for name in Settings.model_fields})
photos = open_source(settings.source, settings.labels)
findings = evaluate(photos, settings)
display(say(findings.headline()), say(findings.protocol()))

# %% [markdown]
# ## The data

# %%
display(say(describe(photos)), photo_plots.gallery(findings.photos))
bullets(findings.notes(), if_none="Every file was read, and every class could be measured.")

# %% [markdown]
# ## The methods compared
#
# Each method ranks the held-out images for a class by matching SIFT patches. Average precision is
# 1 when all images of the class come first, and MAP is its mean over classes.
#
# - **I2C** matches each patch of the image with the class's patches.
# - **C2I** matches each patch of the class with the image's patches.
# - **LC2I-L1** is C2I with learned weights, most of them zero.
# - **LC2I-L1-FS** keeps the same patches as LC2I-L1, but weighs them equally.
#
# I2C and C2I are the paper's plain baselines. Notebook 1 shows stronger forms of both.

# %%
table(findings.methods_table(), {"MAP": ".3f", "spread": ".3f", "patches kept": ".2%"})

# %% [markdown]
# ## Class by class
#
# The table gives each method's average precision, the number of images with the class, and the
# number of patches that LC2I-L1 keeps for it on the first split.

# %%
per_class = findings.comparison.per_class
charts.per_class_dots(per_class, "average precision", sort_by=MAIN_METHOD)

# %% tags=["nbval-ignore-output"]
table(findings.classes_table(), dict.fromkeys(per_class, ".3f"))

# %% [markdown]
# ## What LC2I-L1 looks for
#
# Its best, middle and worst class follow, in that order. A thicker box is a heavier patch. A dashed
# line is the class's mask, where there is one; training never sees it.

# %%
display(say(findings.evidence()))
for name in findings.example_classes():
    display(photo_plots.selected_features(findings.tagger, findings.train, findings.test, name))

# %% [markdown]
# ## Which classes go together

# %%
graph_plots.whole_graph(findings.task.train_photos)

# %% [markdown]
# ## Annotation by nearest neighbours
#
# Here an image is one vector of colour and texture, and takes its tags from its nearest training
# images. **CML** learns a distance for each class, like those of its neighbours in the graph above.
# **Discriminant** stretches the directions that tell classes apart. Precision and recall are means
# over classes, and N+ counts the classes that were recalled at all.

# %%
display(say(findings.annotation_protocol()), annotation_text.scores_table(findings.annotation))

# %% [markdown]
# ## Parameters, seed and versions

# %% tags=["nbval-ignore-output"]
if results_file:
    findings.save(Path(results_file))
table(findings.provenance(), "")
