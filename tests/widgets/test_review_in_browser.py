"""From an unlabelled folder to sidecars, in the JupyterLab that `c2i review` starts."""

import re

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from c2i import Review, Tagger
from tests.exiftool import keyword_lists, needs_exiftool
from tests.jupyter_lab import browser_page, serving
from tests.tiny_siglip import siglip_that_finds

pytestmark = [pytest.mark.browser, needs_exiftool]
TAG = "R&D <b>猫</b>"
# A new kernel can replace the widget, and its error, between two of Playwright's looks.
NOTE_ERRORS = """root => new MutationObserver(() => {
  const error = root.querySelector(".c2i-error"), box = error?.getBoundingClientRect();
  if (box?.height && box.top >= 0 && box.bottom <= innerHeight) errorInView = error.textContent;
}).observe(root, { childList: true, subtree: true })"""


class Widget:
    def __init__(self, page):
        self.page, self.root = page, page.locator(".c2i-review")
        self.cards = self.root.locator(".c2i-grid .c2i-card")

    def start(self):
        expect(self.cards).to_have_count(12, timeout=300_000)
        expect(self.page.locator(".jp-CodeCell .cm-editor:visible")).to_have_count(0)
        expect(self.root.locator("progress")).to_have_count(0)

    def wait(self):
        expect(self.root).to_have_attribute("aria-busy", "false")
        expect(self.root.locator(".c2i-error")).to_have_count(0)

    def press(self, title):
        self.root.get_by_role("button", name=title, exact=True).first.click()
        self.wait()

    def names(self):
        return self.cards.evaluate_all("cards => cards.map(card => card.dataset.name)")

    def answer_by_keys(self, truth):
        self.cards.first.focus()
        for name in self.names():
            self.page.keyboard.press("y" if truth[name] else "n")
        self.wait()

    def says(self, text):
        expect(self.root).to_contain_text(text)


def test_from_an_unlabelled_folder_to_sidecars(library, scenes, tmp_path):
    folder, truth = library[0], library[1]["cat"]
    (home := tmp_path / "home").mkdir()
    with serving(home, "review", folder, "--features", "classic") as lab, browser_page() as page:
        address, token = lab
        elsewhere = []
        page.route(
            re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda r: (elsewhere.append(r), r.abort())
        )
        page.goto(f"{address}/?token={token}")
        (widget := Widget(page)).start()
        widget.root.get_by_label("New tag").fill(TAG)
        widget.root.get_by_label("New tag").press("Enter")
        widget.says("0 yes, 0 no")

        mask = scenes.regions(first := int(truth.argmax()))["cat"]
        middle = np.median(np.nonzero(mask), axis=1)[::-1]
        picture = widget.cards.nth(first).locator("image")
        box = picture.bounding_box()
        x, y = middle / mask.shape[::-1] * (box["width"], box["height"])
        picture.click(position={"x": x, "y": y})
        widget.says("1 yes, 0 no")
        review = Review(folder, features="classic")
        assert np.allclose(review.points(TAG)[folder / truth.index[first]], middle, atol=4)
        widget.press("Find similar")
        point = review.points(TAG)[folder / truth.index[first]]
        assert widget.names() == [path.name for path in review.similar(truth.index[first], point)]
        widget.press("Questions")
        widget.answer_by_keys(truth)
        page.keyboard.press("u")
        widget.says("Undid the answer")
        page.keyboard.press("e")
        expect(widget.root.locator(".c2i-large path").first).to_be_visible()
        page.keyboard.press("Escape")
        expect(widget.cards.first).to_be_visible()
        answered = widget.root.locator(".c2i-answered").inner_text()

        page.get_by_role("menuitem", name="Kernel", exact=True).click()
        page.get_by_text("Restart Kernel and Clear Outputs of All Cells…").click()
        page.locator(".jp-Dialog .jp-mod-accept").click()
        expect(widget.root).to_have_count(0)
        widget.start()
        widget.says(answered)
        assert len(review.answers(TAG)) == 12

        widget.press("Questions")
        widget.answer_by_keys(truth)
        widget.press("Patches")
        widget.press("Strike")
        widget.says("Struck out")
        for key in "Home", "ArrowRight":
            widget.root.get_by_label("Threshold").press(key)
        widget.says("Threshold 0.02")
        widget.says("precision is unchecked")
        expect(widget.root.locator(".c2i-status")).to_have_text("Saved the threshold.")
        widget.press("Check")
        widget.answer_by_keys(truth)
        widget.says("checked tags were right")
        widget.press("Search")
        widget.says(f"{len(review.search(TAG))} photos with all the ticked tags")
        widget.press("Save")
        widget.press("Save the model")
        widget.press("Write the tags")
        widget.says("Changed")
    assert not elsewhere
    assert Tagger.load(folder / "review.c2i").quality().loc[TAG, "threshold"] == 0.02
    sidecars = sorted(folder.glob("*.xmp"))
    assert [file.with_suffix("") for file in sidecars] == sorted(review.search(TAG))
    assert keyword_lists(sidecars[0])[0] == [TAG]


def test_from_a_name_through_a_rename_to_sidecars(library, tmp_path):
    folder, truth = library[0], library[1]["cat"]
    siglip = siglip_that_finds(tmp_path / "siglip", [folder / name for name in truth.index], truth)
    (home := tmp_path / "home").mkdir()
    command = "review", folder, "--features", "classic", "--siglip", siglip
    with serving(home, *command) as (address, token), browser_page() as page:
        page.goto(f"{address}/?token={token}")
        (widget := Widget(page)).start()
        widget.root.get_by_label("New tag").fill("cta")
        widget.press("Add tag")
        widget.root.get_by_label("What the photos show").fill("a cat")
        widget.press("Find by words")
        widget.says("for “a cat” in all 60 photos")
        widget.says("0 yes, 0 no")
        review, (first, second, third) = Review(folder, features="classic"), widget.names()[:3]

        widget.cards.first.focus()
        page.keyboard.type("nuy")  # As fast as can be.
        widget.says("1 yes, 0 no")
        widget.cards.nth(1).get_by_role("button", name="No").dblclick()
        widget.cards.nth(2).locator("image").click()
        expect(widget.root.locator(".c2i-large .c2i-card")).to_have_attribute("data-name", third)
        widget.press("Close")
        assert review.answers("cta") == {folder / first: True, folder / second: False}

        widget.press("Save")
        widget.press("Write the tags")
        sidecars = sorted(folder.glob("*.xmp"))
        assert keyword_lists(sidecars[0])[0] == ["cta"]
        widget.press("Change this tag")
        widget.root.get_by_label("Name of the tag").fill("Cat")
        widget.press("Rename")
        widget.press("Write the tags")
        assert sorted(folder.glob("*.xmp")) == sidecars
        assert [file.with_suffix("") for file in sidecars] == sorted(review.search("Cat"))
        assert all(keyword_lists(file)[0] == ["Cat"] for file in sidecars[:3])
        assert not any(b"cta" in file.read_bytes() for file in sidecars)

        page.get_by_role("link", name="The manual").click()
        expect(page.get_by_role("heading", name="Tagging a folder without")).to_be_in_viewport()
        expect(widget.root).to_be_in_viewport()
        widget.press("Browse")
        widget.root.evaluate(NOTE_ERRORS)
        for process in psutil.Process().children(recursive=True):
            if any(str(home) in word for word in process.cmdline()) and "ipykernel" in str(
                process.cmdline()
            ):
                process.kill()
        is_told = "window.errorInView?.includes('The kernel does not answer')"
        page.wait_for_function(is_told, timeout=15_000)
        expect(widget.root.locator(".c2i-error")).to_have_count(0)  # It starts again by itself.
        widget.says("1 yes, 1 no")
