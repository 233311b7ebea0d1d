"""The options and arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click

READING = ("image_column", "tags_column", "separator", "classes", "missing")
scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Work on a Dask cluster, whose workers share the photos and the cache with this machine.",
)
answers_option = click.option(
    "--answers",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A review's table of answers, if it is not c2i-answers.csv in the folder.",
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="List the files that would change, and change none."
)
paths_argument = click.argument(
    "paths",
    metavar="PATH...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
model_argument = click.argument("model", type=click.Path(dir_okay=False, path_type=Path))


def labels_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option(
            "--labels",
            metavar="FILE",
            help="A table (CSV, TSV, xlsx, JSON Lines), a COCO or CVAT file, or a folder of label "
            "files. Or the format to look for: coco, voc, yolo, cvat, labelme, xmp, folders or "
            "none. By default it is detected.",
        ),
        click.option("--image-column", metavar="NAME", help="The column that names the photos."),
        click.option("--tags-column", metavar="NAME", help="The column that lists the tags."),
        click.option("--separator", metavar="TEXT", help="What separates the tags in a cell."),
        click.option(
            "--classes",
            metavar="A,B,...",
            multiple=True,
            # Given once, it is split at its commas later.
            callback=lambda _, __, names: (
                list(names) if len(names) > 1 else next(iter(names), None)
            ),
            help="Keep only these classes. For names with commas, give it once for each class.",
        ),
        click.option(
            "--missing",
            type=click.Choice(["unknown", "absent"]),
            help="What it means if the labels say nothing of a class or a photo.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def parameter_options(command: Callable[..., None]) -> Callable[..., None]:
    pairs = click.option(
        "-p", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="Set a parameter."
    )
    files = click.option(
        "-f",
        "files",
        multiple=True,
        type=click.Path(dir_okay=False, path_type=Path),
        help="Read parameters from a YAML file. A later file, and -p, override it.",
    )
    return pairs(files(command))


def grouping_options(command: Callable[..., None]) -> Callable[..., None]:
    group_by = click.option(
        "--group-by",
        metavar="WHAT",
        help="Keep related photos together: by folder, by time, or by a column of the table. "
        "Near-duplicates and bursts are grouped anyway, unless this is none.",
    )
    gap = click.option(
        "--gap",
        default=60.0,
        show_default=True,
        metavar="SECONDS",
        help="The most that a burst may last, and the pause that ends a group by time.",
    )
    return group_by(gap(command))


def features_options(command: Callable[..., None]) -> Callable[..., None]:
    features = click.option(
        "--features",
        default="auto",
        show_default=True,
        metavar="NAME",
        help="auto means dinov2-int8-regions, but classic for the synthetic scenes. Or dinov2, "
        "sift, or hf:NAME for another network from the Hugging Face hub or a folder.",
    )
    max_side = click.option(
        "--max-side", type=int, metavar="PIXELS", help="The photos' working size."
    )
    margins = click.option(
        "--margins",
        type=float,
        nargs=4,
        metavar="L T R B",
        help="Shares of each photo to ignore. For a banner below: 0 0 0 0.1.",
    )
    return features(max_side(margins(command)))


def network_options(command: Callable[..., None]) -> Callable[..., None]:
    device = click.option("--device", help="For a network: cpu (the default), cuda or mps.")
    weights = click.option(
        "--weights",
        metavar="DIR",
        help="For a network: a folder with its weights, or its name on the hub.",
    )
    return device(weights(command))


def figure_options(command: Callable[..., None]) -> Callable[..., None]:
    width = click.option("--width", type=float, metavar="INCHES", help="The figure's width.")
    out = click.option(
        "--out",
        required=True,
        type=click.Path(dir_okay=False, path_type=Path),
        help="A new PNG, PDF or SVG file.",
    )
    return width(out(command))
