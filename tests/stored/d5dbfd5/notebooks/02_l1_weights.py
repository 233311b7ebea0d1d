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
# # 2. Learning the weights under an L1 penalty
#
# Most patches in a class's training images show something else. Can image-level labels alone tell
# which ones to keep?
#
# Give patch $k$ a weight $w_k \ge 0$, and let $D_{jk}$ be its squared distance to the nearest patch
# of image $j$. The weighted C2I distance of image $j$ is $w \cdot D_j$. A **triplet** is the class,
# an image $p$ that shows it and an image $n$ that does not. It asks that $p$ be closer than $n$ by
# a **margin** of 1. The paper's Eq. 5 trades the shortfalls against the sum of the weights:
#
# $$\min_{w \ge 0} \; \sum_k w_k + C \sum_{p,n} \max\bigl(0,\; 1 - w \cdot (D_n - D_p)\bigr)$$

# %% tags=["parameters"]
source = "scenes"  # The built-in synthetic set, another such as "msrc", or a folder of photos.
labels = None  # For a folder: its labels, if they are not found in it.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
label = None  # The class to look at closely. None picks one.
patches_per_image = 100  # Candidates drawn from each training image. None takes them all.
relative_C = 10  # C over the critical C. This and the next two are where the widget starts.
l2 = 0
solver = "exact"  # Or "paper", for Algorithm 1.
random_state = 0

# %%
import numpy as np
import pandas as pd
from c2i_core.datasets.named import open_source
from c2i_core.experiments.splits import hold_out
from c2i_core.experiments.weight_study import Setting, WeightStudy
from c2i_core.experiments.weights import class_problem, sweep_C, trace
from c2i_core.workbook import charts, widgets
from c2i_core.workbook.examples import describe, example_class
from c2i_core.workbook.settings import check_parameters
from c2i_core.workbook.text import say, table

from c2i_core.solver import critical_C, solve

check_parameters(globals())

# %% [markdown]
# ## One class's problem
#
# $D$ has a row per training image and a column per candidate patch. One entry of each column needs
# care: a patch is at distance 0 from its own image, and a solver would use that to memorise the
# training set. That entry is replaced by the patch's mean distance to the other images.

# %%
origin = {"source": source, "labels": labels, "group_by": group_by, "gap": gap}
photos = open_source(**origin)
train, test = hold_out(photos, random_state)
label = example_class(train, test, label)
sample = {"patches_per_image": patches_per_image, "random_state": random_state}
D, relevant = class_problem(train, label, **sample)
say(
    describe(photos),
    f"For “{label}”, D is {D.shape[0]} × {D.shape[1]}, and there are",
    f"{relevant.sum()} × {(~relevant).sum()} = {relevant.sum() * (~relevant).sum()} triplets.",
)

# %% [markdown]
# ## How large must C be?
#
# At $w = 0$ every triplet falls short by 1. Raising a weight costs 1 per unit and gains
# $C \sum_{p,n} (D_{nk} - D_{pk})$, so below a **critical C** no patch pays for itself. That value
# depends on the descriptors' scale and the number of images, which is why this project states C as
# a multiple of it.

# %%
critical = critical_C(D, relevant)
for factor in 0.99, 1.1:
    print(
        f"{factor} × critical keeps a patch:", solve(D, relevant, C=factor * critical).weights.any()
    )

# %% [markdown]
# ## Triplets and the margin
#
# The solver never lists the triplets: the loss depends only on one score per image. Here is Eq. 5
# written out in full, to check it.


# %%
def eq5(weights: np.ndarray, C: float) -> float:
    scores = D @ weights
    margins = scores[~relevant] - scores[relevant, None]
    return weights.sum() + C * np.maximum(0, 1 - margins).sum()


C = relative_C * critical
solution = solve(D, relevant, C=C, tol=1e-6)
print("the solver's objective is Eq. 5:", np.isclose(solution.objective, eq5(solution.weights, C)))

# %%
charts.margins(D, relevant, solution.weights)

# %% [markdown]
# Learning moves the images of the class (red) to the left of the others. Triplets to the left of
# the dashed line still pay for their shortfall; a larger C would buy more patches to shrink it.
#
# ## Two solvers
#
# The paper's **Algorithm 1** starts with every weight at 1, and follows the subgradient with an
# adaptive step. The default **exact** solver starts at 0, and takes Newton steps on a few promising
# columns at a time. It stops when a **duality gap** proves that no weights can do much better.

# %%
runs = {
    "exact": trace(D, relevant, C=C),
    "Algorithm 1": trace(D, relevant, C=C, method="paper"),
}
charts.convergence({name: steps for name, (_, steps) in runs.items()}, solution)

# %% tags=["nbval-ignore-output"]
rows = {
    name: [len(steps) - 1, found.objective, found.gap, np.count_nonzero(found.weights)]
    for name, (found, steps) in runs.items()
}
columns = ["iterations", "objective", "certified gap", "patches kept"]
formats = {"objective": ".4f", "certified gap": ".1e"}
table(pd.DataFrame.from_dict(rows, orient="index", columns=columns), formats)

# %% [markdown]
# Algorithm 1 becomes sparse only as it converges, so stopping it early keeps many more patches.
# Its certificate is loose even near the optimum, because a subgradient counts each triplet wholly
# or not at all.
#
# ## The weights
#
# Eq. 5 is a linear program, and it has an optimum with fewer non-zero weights than there are
# training images, however many candidates there are.

# %%
charts.weight_profile(solution.weights)

# %% [markdown]
# ## Sparsity and MAP against C
#
# Now all classes. Choosing C is tuning, so MAP is measured on a quarter of the *training* images,
# and the test images stay unseen. LC2I-L1-FS keeps the same patches but gives each the weight 1,
# which separates the value of selecting from the value of weighting. Unless it is given a C,
# `LC2IL1` runs a smaller sweep like this one by itself.

# %%
swept = sweep_C(train, [1.5, 3, 10, 30, 100, 1000], **sample)
charts.sweep(swept)

# %%
say(
    f"Validation MAP runs from {swept['LC2I-L1'].min():.3f} to {swept['LC2I-L1'].max():.3f}.",
    f"Even the largest C keeps only {swept['kept'].iloc[-1]:.2%} of the candidates.",
)

# %% [markdown]
# ## Try it
#
# Move C, and add an L2 term $\frac{l_2}{2} \lVert w \rVert^2$, which spreads the weight over more
# patches. *Iteration* steps through the solver. The scores are again those of validation images.
# *Save settings* writes a parameter file for `c2i report -f` or `papermill -f`.

# %%
study = WeightStudy(train, **sample)
start = Setting(relative_C, l2, solver)
widgets.weights_panel(study, label, start, origin | sample)

# %% [markdown]
# ## Summary
#
# - The margin turns image-level labels into a choice of patches, and the L1 term keeps it small.
# - C is best stated relative to its critical value. Just above it, a class has very few patches.
#   Far above it, the weights fit every training triplet that they can, noise included.
# - Both solvers minimise the same objective, but only the exact one can prove that it has arrived.
#
# Notebook 3 looks at the patches that were kept.
