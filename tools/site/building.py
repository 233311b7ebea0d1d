"""Gathering the site's sources, running Sphinx on them, and checking what it wrote."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from urllib.parse import unquote, urlsplit

import lxml.html

from tools.pinning.surface import PUBLIC_MODULES, member, own_members

_HERE = Path(__file__).parent
ROOT = _HERE.parents[1]
_SOURCES = "CHANGELOG.md", "docs/[!.]*.*", "notebooks/*.ipynb", "data/README.md", "data/example-*"
_MODULE_LIST = "\n```{toctree}\n:hidden:\n:glob:\n\npython/*\n```\n"


def gather(folder: Path) -> None:
    """Copy the pages in the checkout's layout, which their links assume, and add the menus.

    The pages themselves stay plain Markdown, for GitHub and JupyterLab.
    """
    for file in (file for pattern in _SOURCES for file in ROOT.glob(pattern)):
        copy = folder / file.relative_to(ROOT)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)
    home = (file.read_text("utf-8") for file in (ROOT / "README.md", _HERE / "menu.md"))
    (folder / "index.md").write_text("\n".join(home), "utf-8")
    overview = folder / "docs" / "python.md"
    linked = re.sub(r"(?m)^\| `(\S+)`", r"| [`\1`](python/\1.rst)", overview.read_text("utf-8"))
    overview.write_text(linked + _MODULE_LIST, "utf-8")
    (folder / "docs" / "python").mkdir()
    for name, text in module_pages().items():
        (folder / "docs" / "python" / f"{name}.rst").write_text(text, "utf-8")


def module_pages() -> dict[str, str]:
    """Return a page for each public module, which asks autodoc for exactly its public names."""
    described: dict[int, str] = {}
    return {
        name: "\n\n".join(_directives(import_module(name), described, "="))
        for name in PUBLIC_MODULES
    }


def _directives(module: ModuleType, described: dict[int, str], underline: str) -> Iterator[str]:
    yield f"{module.__name__}\n{underline * len(module.__name__)}"
    yield f".. automodule:: {module.__name__}"
    items = {name: member(module, name) for name in module.__all__}
    submodules = [item for item in items.values() if isinstance(item, ModuleType)]
    for name, item in items.items():
        full_name = f"{module.__name__}.{name}"
        if item in submodules:
            continue
        if (first := described.setdefault(id(item), full_name)) != full_name:
            yield f"``{full_name}`` is :py:obj:`{first}`."
        elif not isinstance(item, type):
            yield f".. autofunction:: {name}"
        else:
            yield f".. autoclass:: {name}"
            yield from _members(item)
    for submodule in submodules:
        yield from _directives(submodule, described, "-")


def _members(kind: type) -> Iterator[str]:
    """Name each one, since autodoc would add all that scikit-learn's base classes define."""
    for name in own_members(kind):
        value = getattr(kind, name)
        if callable(value):
            yield f"   .. automethod:: {name}"
        elif isinstance(value, property | cached_property):  # The class describes its fields.
            yield f"   .. autoproperty:: {name}"


def build(source: Path, site: Path) -> list[str]:
    """Build a site anew from a folder of pages, and return all that is wrong with it."""
    shutil.rmtree(site, ignore_errors=True)
    with TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", "--no-color"]
        command += [
            "--conf-dir",
            str(_HERE),
            "--doctree-dir",
            scratch,
            str(source),
            scratch + "/html",
        ]
        sphinx = subprocess.run(command, capture_output=True, encoding="utf-8")
        if sphinx.returncode:
            return [sphinx.stderr.replace(f"{source}/", "") or "Sphinx failed."]
        shutil.move(Path(scratch, "html"), site)
    return list(_bad_links(site.resolve()))


def _bad_links(site: Path) -> Iterator[str]:
    """Sphinx checks no raw HTML, such as a cell's output, and lets a page load from any host."""
    pages = {path: lxml.html.parse(path).getroot() for path in site.rglob("*.html")}
    anchors = {path: {"", *page.xpath("//@id")} for path, page in pages.items()}
    for path, page in pages.items():
        for element, _, link, _ in page.iterlinks():
            address, place = urlsplit(link), path.relative_to(site)
            if address.netloc and element.tag != "a":
                yield f"{place} needs a network for {link}"
            if address.scheme or address.netloc:
                continue
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            is_missing = target in anchors and unquote(address.fragment) not in anchors[target]
            if is_missing or not target.is_file():
                yield f"{place} has a broken link to {link}"
