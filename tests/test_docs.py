import inspect
import re
from pkgutil import resolve_name

import pytest

from benchmarks.pages import PAGES, refreshed
from benchmarks.records import ROOT
from c2i.notebook.parameters import Settings
from tools.pinning.surface import PUBLIC_MODULES, commands, signatures
from tools.site.building import build, module_pages

ALL_PAGES = [ROOT / "data" / "README.md", *sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])]
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_are_those_of_the_result_files(page):
    assert page.read_text("utf-8") == refreshed(page), "python -m benchmarks tables"


def test_links_lead_somewhere():
    for page in ALL_PAGES:
        for target, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text("utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings
                ]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/tagger.md",
        "docs/review.md",
        "docs/contextual-metrics.md",
        "docs/claims.md",
    ],
)
def test_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    for code in examples:
        exec(code, {})


def test_the_python_reference_lists_the_public_modules():
    text = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert sorted(re.findall(r"^\| `(\S+)` \|", text, re.MULTILINE)) == sorted(PUBLIC_MODULES)


def test_the_site_documents_every_public_name():
    text = "\n".join(module_pages().values())
    named = set(re.findall(r"auto\w+:: (\w+)$", text, re.MULTILINE))
    # A named tuple's fields are described with their class.
    wanted = [
        name for name in signatures() if "tuplegetter" not in type(resolve_name(name)).__name__
    ]
    assert [name for name in wanted if re.split("[:.]", name)[-1] not in named] == []


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("[a](other.md#the-end) and $x^2$", None),
        ("[a](missing.md)", "missing"),
        ("[a](other.md#the-start)", "the-start"),
        ('<a href="other.html#the-start">a</a>', "broken link to other.html#the-start"),
        ('<img src="https://example.invalid/a.png">', "needs a network"),
    ],
)
def test_a_broken_link_fails_the_site(tmp_path, line, complaint):
    (source := tmp_path / "source").mkdir()
    (source / "index.md").write_text(f"# Home\n\n{line}\n\n```{{toctree}}\nother\n```\n", "utf-8")
    (source / "other.md").write_text("# Other\n\n## The end\n", "utf-8")
    problems = build(source, tmp_path / "site")
    if complaint is None:
        assert problems == []
    else:
        assert complaint in "".join(problems)


def test_the_reference_has_every_command_option_and_parameter():
    flags = [flag for options in commands().values() for flag in options]
    words = [
        *commands(),
        *flags,
        *map("`{}`".format, Settings.model_fields),
    ]
    assert [word for word in words if word not in REFERENCE] == []


def test_every_public_function_class_and_method_has_a_docstring():
    assert [name for name in signatures() if not inspect.getdoc(resolve_name(name))] == []
