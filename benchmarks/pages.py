"""The tables in the docs, written from the result files.

A page marks a table's place with the lines <!-- table NAME --> and <!-- end -->.
"""

import re
from pathlib import Path

from benchmarks import (
    claim_tables,
    official_tables,
    overview_tables,
    paper_extras,
    review_tables,
    speed_tables,
    tagger_tables,
)
from benchmarks.records import ROOT

PAGES = (ROOT / "README.md", *sorted(ROOT.glob("docs/*results.md")))
_TABLES = (
    overview_tables.TABLES
    | paper_extras.TABLES
    | claim_tables.TABLES
    | official_tables.TABLES
    | tagger_tables.TABLES
    | review_tables.TABLES
    | speed_tables.TABLES
)


def refreshed(page: Path) -> str:
    return re.sub(
        r"<!-- table (\w+) -->.*?<!-- end -->",
        lambda found: f"<!-- table {found[1]} -->\n{_TABLES[found[1]]()}\n<!-- end -->",
        page.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
