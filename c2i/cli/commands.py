"""The `c2i` command. Each command imports what it needs, so that --help answers at once."""

import atexit
import gc
import io
import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from c2i.cli.options import (
    READING,
    answers_option,
    dry_run_option,
    features_options,
    figure_options,
    grouping_options,
    labels_options,
    model_argument,
    network_options,
    parameter_options,
    paths_argument,
    scheduler_option,
)
from c2i_core import __version__

_COLLECTIONS_BETWEEN_FULL_ONES = 1000


class _Commands(click.Group):
    """Shows a warning or an expected error as one line, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda text, *_, **__: click.echo(
                    f"Warning: {text}", err=True
                )
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this.
        except (ValueError, OSError, ImportError, MemoryError) as error:
            raise click.ClickException(str(error) or type(error).__name__) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="c2i")
def main() -> None:
    """Multi-label image tagging with class-to-image distances."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has every letter.
    # Python would search the libraries' million objects for garbage several times while they are
    # imported, and again at the end. That is a quarter of the time of tagging one photo.
    gc.set_threshold(*gc.get_threshold()[:2], _COLLECTIONS_BETWEEN_FULL_ONES)
    atexit.register(gc.freeze)


def _echo_if(is_wanted: bool) -> Callable[[object], None]:
    return click.echo if is_wanted else lambda _: None


def _dpi(width: float | None) -> int:
    """A figure that is given a width is meant for print."""
    return 300 if width else 144


def _check_new(out: Path, what_it_could_be: str) -> None:
    from c2i.runtime.files import check_writable

    check_writable(out)
    if out.exists():
        raise FileExistsError(f"{out} exists, and could be {what_it_could_be}: choose another name")


def _parameters(
    pairs: tuple[tuple[str, str], ...], files: tuple[Path, ...], **options: Any
) -> dict[str, Any]:
    """Return a notebook's parameters from its files, then from -p, and last from named options."""
    from c2i.notebook.parameters import read_parameter_file

    values = {name: value for file in files for name, value in read_parameter_file(file).items()}
    values |= dict(pairs)
    values |= {name: own for name in ("source", "labels") if (own := options.pop(name))}
    return values | {name: value for name, value in options.items() if value is not None}


@main.command()
@click.argument("source", required=False)
@labels_options
@parameter_options
@click.option(
    "--sweep",
    "sweeps",
    nargs=2,
    multiple=True,
    metavar="NAME A,B,...",
    help="Write a report for each value, and a page, a figure and tables that compare them.",
)
@click.option(
    "--seeds",
    default=3,
    show_default=True,
    type=click.IntRange(1),
    help="How many seeds a sweep averages over.",
)
@scheduler_option
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for report.html, report.ipynb, results.json and model.c2i.",
)
def report(
    sweeps: tuple[tuple[str, str], ...], seeds: int, scheduler: str | None, out: Path, **given: Any
) -> None:
    """Train the tagger on SOURCE, compare it with other methods, and write a report.

    SOURCE is a folder of photos or the name of a data set. The default is the synthetic "scenes".
    """
    from c2i.notebook.parameters import checked_settings
    from c2i.report.runner import write_report
    from c2i.report.sweep import write_sweep

    values = _parameters(**given)
    if sweeps:
        click.echo(write_sweep(values, sweeps, out, scheduler, seeds))
    else:
        click.echo(write_report(checked_settings(values), out, scheduler))


@main.command()
@click.argument("source", required=False)
@labels_options
@click.option(
    "--features",
    metavar="A,B,...",
    help="The kinds of features to test with, such as sift,dinov2. The default, sift,auto, is the "
    "papers' and the tagger's.",
)
@click.option(
    "--protocol",
    type=click.Choice(["quick", "paper"]),
    help="quick, the default, has one split. paper has the papers' five or ten, and all patches.",
)
@click.option("--group-by", metavar="WHAT", help="Keep related photos together, as for train.")
@parameter_options
@scheduler_option
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for claims.html, claims.ipynb and claims.json. A stopped run goes on from it.",
)
def claims(scheduler: str | None, out: Path, **given: Any) -> None:
    """Test each claim of the two papers on SOURCE, and write a page of verdicts.

    SOURCE is a folder of labelled photos, the name of a data set, or a .npz file of bags and their
    labels. The default is the synthetic "scenes".
    """
    from c2i.notebook.parameters import checked_claims_settings
    from c2i.report.runner import write_claims

    click.echo(write_claims(checked_claims_settings(_parameters(**given)), out, scheduler))


@main.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
def lab(folder: Path | None) -> None:
    """Open the notebooks in JupyterLab.

    With DIR, or outside a checkout, they are first copied, but never over ones already there.
    """
    from c2i.cli.lab import lab_folder, run_lab
    from c2i.report.executing import notebook_folder

    notebooks = lab_folder(folder)
    if notebooks == notebook_folder():  # In a checkout, their links lead to ../docs.
        sys.exit(run_lab(notebooks.parent, f"/lab/tree/{notebooks.name}"))
    sys.exit(run_lab(notebooks))


@main.command()
@click.argument("folder", type=click.Path(path_type=Path))
@answers_option
@click.option(
    "--siglip",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="A folder with SigLIP's files, for finding a tag by words without a download.",
)
@features_options
@network_options
def review(
    folder: Path, answers: Path | None, siglip: str | None, features: str, **options: Any
) -> None:
    """Teach tags to the photos in FOLDER by answering yes or no, in JupyterLab."""
    from c2i.cli.lab import review_notebook, run_review
    from c2i.review import Review
    from c2i.review.journal import check_table
    from c2i.runtime.wording import skipped_files
    from c2i.tagger.configuring import configured_features, features_name

    # Any fault should show here, and not only in the notebook.
    features = features_name(features, options)
    extractor = configured_features(features, options)
    extractor.fingerprint()
    found = Review(folder, features=extractor, answers=answers, wait=False)
    check_table(found.table)
    if options["weights"] and Path(options["weights"]).is_dir():
        options["weights"] = str(Path(options["weights"]).absolute())
    places = {"source": str(found.folder), "answers": str(found.table), "siglip": siglip}
    notebook = review_notebook(places | {"features": features} | options)
    for sentence in skipped_files(found.skipped):
        click.echo(sentence)
    click.echo(f"The review opens in your browser. Answers are saved in {found.table}.")
    sys.exit(run_review(notebook))


@main.command()
@click.argument("source")
@labels_options
@grouping_options
@click.option("--json", "as_json", is_flag=True, help="List every image, for programs.")
def inspect(source: str, labels: str | None, as_json: bool, **reading: Any) -> None:
    """Say what is read from SOURCE, a folder or the name of a data set."""
    from c2i.cli.inspection import as_record, as_text
    from c2i.datasets.named import open_source

    photos = open_source(source, labels, **reading)
    click.echo(json.dumps(as_record(photos), indent=2) if as_json else as_text(photos))


@main.command()
@click.argument("source")
@labels_options
@grouping_options
@click.option(
    "--split",
    metavar="PARTS",
    multiple=True,
    help="Learn only from these parts of SOURCE's own split, such as train or train,validation. "
    "By default, all but its test part.",
)
@features_options
@click.option(
    "--model",
    default="auto",
    show_default=True,
    help="auto means exemplars with a network's features, and else evidence. Or the first paper's "
    "lc2i-l1, or the second paper's cml.",
)
@network_options
@scheduler_option
@click.option(
    "--with-photos",
    is_flag=True,
    help="Store small copies of whole training photos and their paths, in place of crops.",
)
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The model file."
)
def train(
    source: str,
    labels: str | None,
    group_by: str | None,
    gap: float,
    split: tuple[str, ...],
    features: str,
    model: str,
    scheduler: str | None,
    with_photos: bool,
    out: Path,
    **options: Any,
) -> None:
    """Fit a tagger on the labelled photos of SOURCE, a folder or the name of a data set."""
    from c2i.cli import training
    from c2i.cli.inspection import as_text
    from c2i.datasets.named import open_source
    from c2i.photos.collection import parts_named
    from c2i.runtime.cluster import on_cluster
    from c2i.tagger import check_destination
    from c2i.tagger.configuring import configured_tagger

    parts = parts_named(split)
    check_destination(out)
    reading = {name: options.pop(name) for name in READING}
    tagger = configured_tagger(features, model, options, source=source)
    with on_cluster(scheduler):
        reading["prepare"] = lambda early: tagger.prepare(training.training_photos(early, parts)[0])
        photos = open_source(source, labels, group_by=group_by, gap=gap, **reading)
        click.echo(as_text(photos, counts=False))
        photos, remark = training.training_photos(photos, parts)
        if remark:
            click.echo(remark)
        training.fit_and_save(tagger, photos, out, with_photos=with_photos)
    click.echo(f"\n{training.summary(tagger, photos)}\n\nSaved {out}, with {tagger.features_!r}.")


@main.command()
@model_argument
@paths_argument
@click.option("--xmp", is_flag=True, help="Also write the tags to XMP sidecars.")
@click.option(
    "--xmp-style",
    type=click.Choice(["auto", "long", "short"]),
    help="long is photo.jpg.xmp, and short is photo.xmp. auto, the default, takes the sidecar that "
    "a photo has, and otherwise a long one.",
)
@click.option(
    "--embed",
    is_flag=True,
    help="Also write the tags into the photos, for programs that ignore sidecars. Needs exiftool.",
)
@dry_run_option
@click.option(
    "--min-probability",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="Give a tag from this probability on, in place of each class's threshold.",
)
@answers_option
@click.option(
    "--keep-features",
    is_flag=True,
    help="Keep the photos' features for the next run even if they take over half of the cache.",
)
@network_options
@scheduler_option
@click.option(
    "--out",
    default="predicted.csv",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A new file, or an earlier output that you have not edited.",
)
def tag(
    model: Path,
    paths: tuple[Path, ...],
    xmp: bool,
    xmp_style: str | None,
    embed: bool,
    dry_run: bool,
    device: str | None,
    weights: str | None,
    scheduler: str | None,
    out: Path,
    **options: Any,
) -> None:
    """Tag photos, or all those in folders. Write a CSV file, and if asked XMP too."""
    from c2i.runtime.cluster import on_cluster
    from c2i.tagger import Tagger
    from c2i.tagger.tagging import write_tags
    from c2i.xmp.writer import TagWriter

    writer, style = None, xmp_style or ("auto" if xmp else None)
    if style or embed:
        writer = TagWriter(style, embed=embed, dry_run=dry_run, on_change=_echo_if(dry_run))
    tagger = Tagger.load(model, device=device or "cpu", weights=weights)
    with on_cluster(scheduler):
        counts = write_tags(tagger, paths, out, writer=writer, dry_run=dry_run, **options)
    click.echo(f"{'Would write' if dry_run else 'Wrote'} {out}: {counts}.")
    click.echo(f"The model's features are {tagger.features_!r}.")
    if writer:
        click.echo(writer.summary)
        sys.exit(int(writer.has_failed))


@main.command()
@paths_argument
@click.option("--embed", is_flag=True, help="Also remove them from the photos. Needs exiftool.")
@click.option("--all", "everything", is_flag=True, help="Also remove the tags from your answers.")
@dry_run_option
def untag(paths: tuple[Path, ...], embed: bool, everything: bool, dry_run: bool) -> None:
    """Remove the machine tags that c2i wrote to XMP sidecars, and nothing else."""
    from c2i.xmp.writer import TagWriter

    writer = TagWriter("auto", embed=embed, dry_run=dry_run, on_change=_echo_if(dry_run))
    writer.untag(paths, answered_too=everything)
    click.echo(writer.summary)
    sys.exit(int(writer.has_failed))


@main.command()
@model_argument
@click.argument("source")
@labels_options
@click.option(
    "--split",
    metavar="PARTS",
    multiple=True,
    help="Measure only on these parts of SOURCE's own split, such as test.",
)
@network_options
@scheduler_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the tables.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the figures to a new JSON or CSV file.",
)
def evaluate(
    model: Path,
    source: str,
    labels: str | None,
    split: tuple[str, ...],
    device: str | None,
    weights: str | None,
    scheduler: str | None,
    as_json: bool,
    out: Path | None,
    **reading: Any,
) -> None:
    """Measure MODEL on the labelled photos of SOURCE, a folder or the name of a data set."""
    from c2i.cli.inspection import as_text
    from c2i.cli.training import evaluation_summary
    from c2i.datasets.named import open_source
    from c2i.photos.collection import parts_named
    from c2i.runtime.cluster import on_cluster
    from c2i.tagger import Tagger
    from c2i.tagger.evaluation import check_suffix

    if out:
        check_suffix(out)
        _check_new(out, "a label file")
    tagger, parts = Tagger.load(model, device=device or "cpu", weights=weights), parts_named(split)
    with on_cluster(scheduler):
        photos = open_source(source, labels, **reading)
        click.echo(as_text(photos, counts=False), err=as_json)
        result = tagger.evaluate(photos, parts=parts)
    click.echo(result.to_json() if as_json else f"\n{evaluation_summary(result)}")
    if out:
        result.save(out)


@main.command()
@model_argument
@click.argument("photo", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("label", metavar="CLASS")
@click.option(
    "--pairs",
    default=5,
    show_default=True,
    type=click.IntRange(1, 40),
    help="The most matches to show for the class, and against it.",
)
@click.option("--dense", is_flag=True, help="Map how much every patch resembles the class.")
@click.option("--map-only", is_flag=True, help="Draw the map alone.")
@network_options
@figure_options
def explain(
    model: Path,
    photo: Path,
    label: str,
    pairs: int,
    dense: bool,
    map_only: bool,
    device: str | None,
    weights: str | None,
    width: float | None,
    out: Path,
) -> None:
    """Draw the evidence for and against CLASS in PHOTO: patches, or the photos that voted."""
    from c2i.plots import explanation_figure, map_figure
    from c2i.tagger import Tagger

    _check_new(out, "a photo")
    explanation = Tagger.load(model, device=device or "cpu", weights=weights).explain(photo, label)
    if map_only:
        figure = map_figure(explanation, dense=dense, width=width)
    else:
        figure = explanation_figure(explanation, pairs=pairs, dense=dense, width=width)
    figure.save(out, dpi=_dpi(width))
    click.echo(out)


@main.command()
@model_argument
@click.argument("label", metavar="CLASS")
@figure_options
def patches(model: Path, label: str, width: float | None, out: Path) -> None:
    """Draw the patches of CLASS on one sheet: all of them, or of hundreds the strongest."""
    from c2i.plots.tagger_plots import class_sheet
    from c2i.tagger import Tagger

    _check_new(out, "a photo")
    class_sheet(Tagger.load(model), label, width=width).save(out, dpi=_dpi(width))
    click.echo(out)


@main.command()
@click.option("--clear", is_flag=True, help="Empty it. All that it holds can be computed again.")
def cache(clear: bool) -> None:
    """Show the cache's folder and size. C2I_CACHE moves it, and C2I_CACHE_GB sets its limit."""
    from c2i.runtime.cache import cache_folder, cache_limit, clear_cache, section_sizes
    from c2i.runtime.scratch import remove_abandoned

    if clear:
        clear_cache()
        remove_abandoned()
    sizes = section_sizes()
    click.echo(cache_folder())
    for name, size in [*sizes.items(), ("total", sum(sizes.values())), ("limit", cache_limit())]:
        click.echo(f"{name:<12}{size / 1e6:>10,.1f} MB")
