"""The tables of the official VOC 2007, in docs/tagger-results.md."""

import pandas as pd

from benchmarks.markdown import Tables, from_frame, markdown
from benchmarks.official_voc import N_PATCHES, TAGGERS
from benchmarks.records import load, on_hardware
from c2i.models import Exemplars

_KINDS = {"MAP": "Envelope", "MAP_uninterpolated": "Uninterpolated", "MAP_11_point": "11-point"}
_METHODS = "Exemplars", "Patch probe", "Evidence", "Logistic probe"
_ON_PATCHES = "Exemplars, all patches", "Patch probe, all patches"
# docs/tagger-results.md names the sources.
_PUBLISHED = {
    "Query2Label, fine-tuned (published)": {"MAP": 0.973},
    "ML-Decoder, fine-tuned (published)": {"MAP_uninterpolated": 0.966},
    "Linear probe on DINOv2-small (published)": {"MAP_11_point": 0.878},
}


def with_interval(figure: pd.Series) -> str:
    return "{value:.3f} ({low:.3f}–{high:.3f})".format_map(figure)


def _figures(name: str = "official-voc") -> pd.DataFrame:
    return load(name, "figures").set_index(["method", "figure"])


def _both_networks() -> pd.DataFrame:
    base = _figures("official-voc-base").rename("{}, DINOv2-base".format, level="method")
    return pd.concat([_figures().loc[[*_METHODS, *_ON_PATCHES]], base])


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


def _by_patches() -> str:
    maps, default = _figures()["value"].xs("MAP", level="figure"), Exemplars().n_patches
    cells = [maps["Exemplars" if n == default else f"Exemplars, {n}"] for n in N_PATCHES]
    return markdown(
        ["Regions per class", *map(str, N_PATCHES)], [["MAP", *map("{:.3f}".format, cells)]]
    )


def _tags() -> str:
    values = _figures()["value"].unstack("figure").loc[list(TAGGERS)]
    cells = values[["CP", "CR", "CF1", "OP", "OR", "OF1"]].map("{:.3f}".format)
    return from_frame(cells, "Tags")


def _by_tagger(table: str, rows: dict[str, tuple[str, str]]) -> str:
    """`rows` gives the title and the format of each column of the result file."""
    found = load("official-voc", table).set_index("method")
    cells = [[title, *(format(v, form) for v in found[key])] for key, (title, form) in rows.items()]
    return markdown(["", *found.index], cells)


def _costs() -> str:
    rows = {
        "seconds": ("Seconds to fit and calibrate", ".0f"),
        "private": ("Peak private memory, MB", ".0f"),
        "megabytes": ("Peak memory including memory-mapped files, MB", ".0f"),
        "file_megabytes": ("Model file, MB", ".1f"),
        "kept": ("Regions per class", ".0f"),
    }
    return on_hardware("official-voc", _by_tagger("costs", rows))


def _explanations() -> str:
    rows = {
        "share": ("Share of the positive evidence in the five strongest matches, median", ".0%"),
        "pointing": ("Pointing game, heat map", ".1%"),
        "dense_pointing": ("Pointing game, dense map", ".1%"),
        "centre": ("Pointing game, the photo's centre", ".1%"),
        "hidden_loss": ("Score drop with the hottest pixels hidden", ".2f"),
        "shifted_loss": ("Score drop with the shifted mask", ".2f"),
        "hidden_lower": ("Cases where the hottest pixels cause the larger drop", ".0%"),
    }
    return _by_tagger("explanations", rows)


TABLES: Tables = {
    "headline_official": _headline,
    "official_maps": _maps,
    "official_patches": _by_patches,
    "official_tags": _tags,
    "official_costs": _costs,
    "official_explanations": _explanations,
}
