"""The tables of the official VOC 2007, in docs/tagger-results.md."""

import pandas as pd

from benchmarks.markdown import Tables, from_frame, markdown
from benchmarks.official_voc import TAGGERS
from benchmarks.records import load

_KINDS = {"MAP": "Envelope", "MAP_uninterpolated": "Uninterpolated", "MAP_11_point": "11-point"}
_METHODS = "Exemplars", "Patch probe", "Evidence", "Logistic probe"
_FEWER = {"Exemplars, 1": "1 exemplar", "Exemplars, 5": "5 exemplars"}
_ON_PATCHES = "Exemplars, all patches", "Patch probe, all patches"
# docs/tagger-results.md names the sources.
_PUBLISHED = {
    "Query2Label, fine-tuned (published)": {"MAP": 0.973},
    "ML-Decoder, fine-tuned (published)": {"MAP_uninterpolated": 0.966},
    "Linear probe on DINOv2-small (published)": {"MAP_11_point": 0.878},
}
# By its name in the result file, each figure's title and format.
_ROWS = {
    "CP": ("Precision, mean over classes (CP)", ".3f"),
    "CR": ("Recall, mean over classes (CR)", ".3f"),
    "CF1": ("Their F1 (CF1)", ".3f"),
    "OF1": ("F1 of all tags together (OF1)", ".3f"),
    "share": ("Median share of the positive evidence in the five strongest matches", ".0%"),
    "pointing": ("Pointing game, heat map", ".1%"),
    "dense_pointing": ("Pointing game, dense map", ".1%"),
    "centre": ("Pointing game, the photo's centre", ".1%"),
    "hidden_loss": ("Score drop with the hottest pixels hidden", ".2f"),
    "shifted_loss": ("Score drop with the shifted mask", ".2f"),
    "kept": ("Regions per class", ".0f"),
    "file_megabytes": ("Model file, MB", ".1f"),
    "private": ("Peak private memory in fitting, MB", ".0f"),
}


def with_interval(figure: pd.Series) -> str:
    return "{value:.3f} ({low:.3f}–{high:.3f})".format_map(figure)


def _figures(name: str = "official-voc") -> pd.DataFrame:
    return load(name, "figures").set_index(["method", "figure"])


def _both_networks() -> pd.DataFrame:
    base = _figures("official-voc-base").rename("{}, DINOv2-base".format, level="method")
    small = _figures().loc[[*_METHODS, *_FEWER, *_ON_PATCHES]].rename(_FEWER, level="method")
    return pd.concat([small, base])


def _maps() -> str:
    figures = _both_networks()
    cells = figures["value"].map("{:.3f}".format).unstack("figure", sort=False)[list(_KINDS)]
    cells["MAP"] = figures.xs("MAP", level="figure").apply(with_interval, axis=1)
    published = pd.DataFrame(_PUBLISHED).T.map("{:.3f}".format, na_action="ignore")
    return from_frame(pd.concat([cells, published]).rename(columns=_KINDS), "MAP")


def _headline() -> str:
    maps = _figures()["value"].xs("MAP", level="figure")
    kept = load("official-voc", "costs").set_index("method")["kept"].map("{:.0f}".format)
    rows = [[name, f"{maps[name]:.3f}", kept.get(name, "none")] for name in _METHODS]
    return markdown(["Official VOC 2007, DINOv2-small", "MAP", "Regions per class"], rows)


def _taggers() -> str:
    tags = _figures()["value"].unstack("figure")
    others = (load("official-voc", name).set_index("method") for name in ("explanations", "costs"))
    found = pd.concat([tags, *others], axis=1).loc[list(TAGGERS)]
    rows = [[title, *(format(v, form) for v in found[key])] for key, (title, form) in _ROWS.items()]
    return markdown(["", *found.index], rows)


TABLES: Tables = {
    "headline_official": _headline,
    "official_maps": _maps,
    "official_taggers": _taggers,
}
