from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import product

import click

from benchmarks import (
    claims,
    corel_words,
    data_sets,
    few_labels,
    few_photos,
    full_voc_claim,
    growth,
    library_speed,
    msrc_variants,
    official_voc,
    other_domains,
    pointing,
    precisions,
    repeats,
    review_curve,
    review_names,
    review_speed,
    review_tables,
    speed,
    tagger_study,
    tagger_tables,
    voting_tagger,
    widgets,
)
from benchmarks.pages import PAGES, refreshed


def _with_bench_extra(module: str) -> None:
    """Imported late, so that the other experiments need neither faiss nor OpenCV."""
    import_module(f"benchmarks.{module}").run()


EXPERIMENTS: dict[str, Callable[[], None]] = {
    **{f"claims-{name}": partial(claims.run, name) for name in claims.STUDIES},
    "claims-speed": claims.run_timed,
    "msrc-table-5": msrc_variants.run_table_5,
    "msrc-variants": msrc_variants.run,
    "corel5k-words": corel_words.run,
    **{
        f"{study}-{source}": partial(tagger_study.run, study, source)
        for study, source in product(tagger_study.STUDIES, tagger_study.SETS)
    },
    **{f"{study}-few-photos": partial(few_photos.run, study) for study in tagger_study.STUDIES},
    "pointing": pointing.run,
    "official-voc": official_voc.run,
    "official-voc-base": official_voc.run_with_base,
    **{
        f"{name}-few-labels": partial(few_labels.run, f"{name}-few-labels", photos, n_draws)
        for name, photos, n_draws in [
            ("official-voc", official_voc.official_photos, 20),
            ("uc-merced", data_sets.uc_merced, 8),
            ("coffee-leaves", data_sets.coffee_leaves, 8),
        ]
    },
    "other-domains": other_domains.run,
    "official-voc-fit-speed": library_speed.run_fitting,
    "tagging-again": library_speed.run_tagging,
    "official-voc-claim": full_voc_claim.run,
    "official-voc-review": review_curve.run,
    review_names.NAME: review_names.run,
    "official-voc-review-speed": review_speed.run,
    "precisions": precisions.run,
    "repeats": repeats.run,
    "voting-tagger": voting_tagger.run,
    **{name: partial(_with_bench_extra, name) for name in ("peers", "approximate")},
    "growth": growth.run,
    "speed": speed.run,
    "widgets": widgets.run,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*EXPERIMENTS, "tables"]))
def main(names: tuple[str, ...]) -> None:
    """Run these experiments, or all, and rewrite the tables in the docs. "tables" runs none.

    An experiment goes on from its finished parts in out/reproduce. Remove those to start anew.
    """
    failed = []
    for name in names or EXPERIMENTS:
        if name in EXPERIMENTS:
            click.echo(name)
            try:
                EXPERIMENTS[name]()
            except (ValueError, OSError, ImportError) as error:
                click.echo(error, err=True)  # A missing set need not stop the others.
                failed.append(name)
    for page in PAGES:
        page.write_text(refreshed(page), encoding="utf-8")
    tagger_tables.draw_reliability()
    review_tables.draw_curve()
    if failed:
        raise click.ClickException(f"these kept their earlier results: {', '.join(failed)}")


main()
