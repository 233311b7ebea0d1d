"""Links to the manual's sections, in real JupyterLab as `c2i lab` starts it."""

import pytest
from playwright.sync_api import expect

from c2i.report.executing import notebook_folder
from tests.jupyter_lab import browser_page, serving

pytestmark = pytest.mark.browser
CHECKPOINT = {"id": "checkpoint", "last_modified": "2020-01-01T00:00:00Z"}


def follow(page, target, heading):
    """Click a link in the tab on view, and check that this brings a heading into view."""
    file, _, section = target.partition("#")
    start = f"[href*='/{file}']" if file else "[href^='#']"
    page.locator(f".jp-Document:visible a{start}[href$='#{section}']").first.click()
    expect(page.get_by_role("heading", name=heading)).to_be_in_viewport()


@pytest.mark.parametrize("is_copy", [False, True], ids=["checkout", "copy"])
def test_a_link_scrolls_to_its_section(tmp_path, is_copy):
    folder = [tmp_path / "notebooks"] if is_copy else []
    path, docs = ("", "c2i-manual/docs") if is_copy else (f"{notebook_folder().name}/", "../docs")

    def add_link(route):
        """Only the browser's copy of the notebook changes, and it is never saved."""
        if route.request.method != "GET":
            return route.abort()
        model = route.fetch().json()
        if model.get("content"):
            model["content"]["cells"][0]["source"] = f"[Answers]({docs}/review.md#answers)"
        return route.fulfill(json=model)

    with serving(tmp_path, "lab", *folder) as (address, token), browser_page() as page:
        page.set_viewport_size({"width": 1200, "height": 600})
        page.route(lambda url: f"/api/contents/{path}review.ipynb?" in url, add_link)
        # A file that seems to have a checkpoint gets none in the checkout.
        page.route("**/checkpoints?*", lambda route: route.fulfill(json=[CHECKPOINT]))
        page.goto(f"{address}/lab/tree/{path}review.ipynb?token={token}")
        follow(page, "review.md#answers", "Answers")
        follow(page, "tagger.md#the-exemplars-model", "The exemplars model")
        follow(page, "#unlabelled-photos", "Unlabelled photos")
        follow(page, "tagger-results.md#the-annotator-as-a-tagger", "The annotator as a tagger")
        # This page is open already, and the heading has an apostrophe.
        follow(page, "tagger.md#the-second-papers-annotator", "The second paper's annotator")
