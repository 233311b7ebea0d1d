"""Build the site in out/site."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tools.site.building import ROOT, build, gather

site = ROOT / "out" / "site"
with TemporaryDirectory() as folder:
    gather(Path(folder))
    if problems := build(Path(folder), site):
        sys.exit("\n".join(problems))
print(f"Open {site / 'index.html'}")
