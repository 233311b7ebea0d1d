"""The widgets in real JupyterLab, as `c2i lab` starts it. C2I_SCREENSHOTS keeps pictures."""

import os
import re
from pathlib import Path

import jupytext
import pytest
from playwright.sync_api import expect

from c2i.notebook.parameters import checked_settings, read_parameter_file
from tests.jupyter_lab import browser_page, run_all_cells, serving

pytestmark = pytest.mark.browser
GROWING_WIDGET = """# %%
from c2i.plots.figure import Figure
from c2i.widgets.panel import Panel, View, counter

Panel(lambda inches: View(Figure(inches), f"{inches} high"), {"inches": counter("Inches", 3, 1)})
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The server's address, its token and its folder."""
    home = tmp_path_factory.mktemp("lab")
    with serving(home, "lab", home / "notebooks") as (address, token):
        yield address, token, home / "notebooks"


@pytest.fixture
def run_notebook(lab, few_photos):
    """Opens a notebook, runs all its cells on a few photos, and returns its live widget."""
    address, token, notebooks = lab
    with browser_page() as page:

        def run(name):
            for file in notebooks.glob(f"{name}.*"):
                text = re.sub(
                    r'(source = \\?")scenes',
                    rf"\1{few_photos.as_posix()}",
                    file.read_text("utf-8"),
                    count=1,
                )
                # At a tuned scale the metrics may be too near the identity for a picture to change.
                text = text.replace("scale = None  #", "scale = 1  #")
                file.write_text(re.sub(r'(features = \\?")auto', r"\1classic", text), "utf-8")
            (notebooks / f"{name}.py").touch()  # jupytext refuses an .ipynb newer than its .py.
            page.goto(f"{address}/lab/workspaces/{name[:2]}/tree/{name}.ipynb?token={token}")
            run_all_cells(page)
            panel = page.locator(".c2i-panel")
            expect(panel).to_be_attached(timeout=300_000)
            expect(page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)
            panel.evaluate("e => e.scrollIntoView({block: 'center'})")
            return panel

        yield run
        if folder := os.environ.get("C2I_SCREENSHOTS"):
            page.screenshot(path=Path(folder, page.url.split("/")[-1].split(".")[0] + ".png"))


def control(panel, title):
    return panel.locator(".widget-inline-hbox").filter(
        has=panel.page.get_by_text(title, exact=True)
    )


def nudge(panel, title, key):
    control(panel, title).locator(".noUi-handle").press(key)


def changes(panel, action, *, text=True):
    """Do something, and wait for another picture and, unless told not to, another text."""
    picture, words = panel.locator("img"), panel.locator(".c2i-text")
    before = picture.get_attribute("src"), words.inner_text()
    action()
    expect(picture).not_to_have_attribute("src", before[0])
    if text:
        expect(words).not_to_have_text(before[1])
    expect(panel.locator(".c2i-status")).to_have_text("")
    assert picture.evaluate("e => e.decode().then(() => e.naturalWidth)") > 900


def save(panel, path):
    panel.get_by_role("button", name="Save settings").click()
    expect(panel.locator(".c2i-status")).to_contain_text(path.name)
    values = read_parameter_file(path)
    assert Path(values.pop("source")).name == "holiday"
    return checked_settings(values)


def test_matches(run_notebook):
    panel = run_notebook("01_i2c_and_c2i")
    classes = control(panel, "Class").locator("select")
    other = "brick" if classes.input_value() == "grass" else "grass"
    changes(panel, lambda: classes.select_option(other))
    changes(
        panel, lambda: control(panel, "Photo").locator("select").select_option(index=7), text=False
    )


def write_growing_widget(path):
    notebook = jupytext.reads(GROWING_WIDGET, "py:percent")
    notebook.metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    jupytext.write(notebook, path)


def test_a_widget_says_so_when_its_kernel_was_restarted(run_notebook, lab):
    write_growing_widget(lab[2] / "restarted.ipynb")
    panel = run_notebook("restarted")
    page, notice = panel.page, panel.get_by_role("alert")
    expect(notice).to_have_count(0)
    page.get_by_role("menuitem", name="Kernel", exact=True).click()
    page.get_by_text("Restart Kernel…", exact=True).click()
    page.get_by_role("button", name="Confirm Kernel Restart").click()
    expect(notice).to_contain_text("The kernel has stopped")
    expect(panel.locator(".c2i-controls").first).to_have_js_property("inert", True)

    run_all_cells(page)
    expect(notice).to_have_count(0)
    changes(panel, lambda: nudge(panel, "Inches", "ArrowRight"))


def test_a_saved_notebook_reopens_with_the_widgets_last_picture(run_notebook, lab):
    write_growing_widget(lab[2] / "saved.ipynb")
    panel = run_notebook("saved")
    page = panel.page
    cell = page.locator(".jp-Cell", has=page.locator(".c2i-still"))
    caption, shown = cell.locator(".c2i-still"), cell.locator("img:visible")
    changes(panel, lambda: nudge(panel, "Inches", "ArrowRight"))
    expect(cell.locator(".jp-RenderedImage img")).to_have_js_property("naturalHeight", 2 * 96)
    expect(shown).to_have_count(1)
    expect(caption).to_be_hidden()

    page.get_by_role("menuitem", name="File", exact=True).click()
    page.get_by_text("Save Notebook", exact=True).click()
    expect(page.locator(".jp-mod-dirty")).to_have_count(0)
    assert "widget-view" in (lab[2] / "saved.ipynb").read_text("utf-8")
    page.get_by_role("menuitem", name="Kernel", exact=True).click()
    page.get_by_text("Shut Down Kernel", exact=True).click()
    expect(page.locator("#jp-main-statusbar").get_by_text("No Kernel")).to_be_visible()
    expect(panel.get_by_role("alert")).to_contain_text("The kernel has stopped")
    page.reload()

    error = cell.get_by_text("model not found")
    expect(error).to_be_attached()  # JupyterLab has given up on the widget.
    expect(error).to_be_hidden()
    expect(caption).to_be_visible()
    expect(caption).to_contain_text("Inches: 2. 2 high")
    expect(shown).to_have_js_property("naturalHeight", 2 * 96)


def test_weights(run_notebook, lab):
    panel = run_notebook("02_l1_weights")
    changes(panel, lambda: nudge(panel, "C / critical", "ArrowRight"))
    changes(panel, lambda: nudge(panel, "L2 term", "ArrowRight"))
    changes(panel, lambda: nudge(panel, "Iteration", "ArrowLeft"))
    expected = {"relative_C": 30, "l2": 0.1, "paper_features": "sift"}
    assert save(panel, lab[2] / "weights.yaml").changed() == expected

    # The click overtakes the slider's last moves, which the page holds back during the redraw.
    for _ in range(3):
        nudge(panel, "C / critical", "ArrowRight")
    assert save(panel, lab[2] / "weights-2.yaml").relative_C == 1000
    control(panel, "File").locator("input").fill("weights.yaml")

    changes(panel, lambda: nudge(panel, "C / critical", "Home"))
    panel.get_by_role("button", name="Load").click()
    expect(panel.locator(".c2i-status")).to_have_text("Loaded weights.yaml.")
    expect(control(panel, "C / critical").locator(".widget-readout")).to_have_text("30")
    (lab[2] / "mine.yaml").write_text("relative_C: 7", "utf-8")
    control(panel, "File").locator("input").fill("mine.yaml")
    panel.get_by_role("button", name="Load").click()
    expect(control(panel, "C / critical").locator(".widget-readout")).to_have_text("7")


def test_striking(run_notebook, lab):
    panel = run_notebook("08_curation")
    for title, patch in ("Next page", "16"), ("Pick patch 27", "27"):
        changes(panel, panel.get_by_role("button", name=title, exact=True).click, text=False)
        expect(control(panel, "Patch").locator("input")).to_have_value(patch)
    changes(panel, panel.get_by_role("button", name="Strike out and refit").dblclick)
    shown = control(panel, "Class").locator("select").input_value()
    assert [strike.label for strike in save(panel, lab[2] / "strikes.yaml").strike] == [shown]


def test_exemplars(run_notebook):
    panel = run_notebook("07_exemplars")
    changes(panel, lambda: nudge(panel, "Patches", "ArrowLeft"))
    changes(panel, lambda: control(panel, "Class").locator("select").select_option("grass"))


def test_context(run_notebook, lab):
    panel = run_notebook("04_context_graphs")
    changes(panel, lambda: nudge(panel, "P0", "ArrowRight"))
    changes(panel, lambda: nudge(panel, "λ", "ArrowRight"), text=False)
    changes(panel, lambda: nudge(panel, "γd", "ArrowRight"), text=False)
    expected = {"threshold": 0.2, "context_weight": 0.3, "dissimilar_weight": 0.03}
    expected |= {"scale": 1, "paper_features": "sift"}
    assert save(panel, lab[2] / "context.yaml").changed() == expected
    nudge(panel, "γd", "End")
    expect(panel.locator(".c2i-status")).to_have_text(re.compile("Error: .* Keep it below"))
