import click

from benchmarks import annotation, msrc, speed
from benchmarks.tables import PAGES, refreshed

EXPERIMENTS = {
    "msrc": msrc.run,
    "corel": annotation.corel,
    "mirflickr": annotation.mirflickr,
    "speed": speed.run,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*EXPERIMENTS, "tables"]))
def main(names: tuple[str, ...]) -> None:
    """Run these experiments, or all, and rewrite the tables in the docs. "tables" runs none."""
    for name, run in EXPERIMENTS.items():
        if name in names or not names:
            click.echo(name)
            run()
    for page in PAGES:
        page.write_text(refreshed(page), encoding="utf-8")


main()
