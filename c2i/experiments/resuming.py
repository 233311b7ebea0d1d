"""Keeping the finished parts of a long experiment, so that it can go on from them."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from c2i.experiments.code_digest import code_digest
from c2i.experiments.run import PICKLING_ERRORS, Data, Run
from c2i.features.patches import PatchExtractor
from c2i.runtime.cache import read_entry
from c2i.runtime.files import replacing
from c2i_core.arrays import digest


def data_fingerprint(data: Data) -> str | None:
    """A digest of the labels, and of the descriptors or of the image files that stand for them.

    None if the bags are objects that cannot be hashed.
    """
    bags = (
        data.bags.to_numpy()
        if isinstance(data.bags, pd.Series | pd.Index | pd.DataFrame)
        else data.bags
    )
    try:
        contents = [_content(item) for item in (bags if isinstance(bags, list | tuple) else [bags])]
    except PICKLING_ERRORS:
        return None
    return digest(contents, data.labels, data.known, data.groups)


def resumed(
    folder: Path, method: Any, context: tuple, compute: Callable[[], Run], *, anew: bool
) -> Run:
    """Return the stored run of this very method in this context, or else make and store one."""
    identity = _identity(method)
    if identity is None:
        return compute()
    path = folder / f"{digest(identity, *context)}.npz"
    if not anew and (entry := read_entry(path, "scores", "facts")):
        return Run(entry["scores"], json.loads(entry["facts"].item()))
    finished = compute()
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, scores=finished.scores, facts=json.dumps(finished.facts))
    return finished


def _identity(method: Any) -> str | None:
    """Return a digest of the parameters, the code and any network's weights, if that can be had."""
    fresh = clone(method, safe=False)
    parts = [fresh, *(fresh.get_params().values() if hasattr(fresh, "get_params") else ())]
    networks = [part.fingerprint() for part in parts if isinstance(part, PatchExtractor)]
    try:
        return (code := code_digest(fresh)) and digest(code, joblib.hash(fresh), networks)
    except PICKLING_ERRORS:
        return None


def _content(item: Any) -> str:
    if isinstance(item, np.ndarray):
        return digest(item if item.dtype.kind in "biuf" else [_content(part) for part in item])
    if isinstance(item, str | os.PathLike) and os.path.isfile(item):  # noqa: PTH113  Path may raise.
        return digest(Path(item).read_bytes())
    return joblib.hash(item)
