"""All that the review widget does, without a browser."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from c2i.features.network import needs_download
from c2i.labels.answers.table import CHECK, KEYWORD, LEAVE_OUT, START, STRIKE, THRESHOLD, Entry
from c2i.photos.decoding import UnreadableImageError
from c2i.review import Review
from c2i.review.arguments import as_description, as_tag
from c2i.review.history import History
from c2i.review.naming import SAMPLE
from c2i.review.review import Point
from c2i.runtime.parallel import parallel_map
from c2i.runtime.wording import counted, listed, skipped_files
from c2i.tagger import KeptPatch, check_destination
from c2i.widgets.review.background import Background
from c2i.widgets.review.cards import Json, marks, outline, patch_card, photo_card

_PAGE = 12  # Photos.
_MOST_SIMILAR = 10 * _PAGE
_SMALL, _LARGE = 360, 1400  # The longer side of a photo on a page, and of an enlarged one.
_MORE = 4  # A further search covers so many times the photos.
_SIDECARS_FOLLOW = "Sidecars follow when you next write the tags."
_STEPS = {
    START: "the start from words",
    STRIKE: "a strike",
    THRESHOLD: "the threshold",
    LEAVE_OUT: "the choice whether to write it",
    KEYWORD: "the yeses from keywords",
}

Doubts = Mapping[str, Mapping[Path, bool | None]]  # By tag and photo, the present label if known.


class ReviewController:
    """Carries out what a person does in the widget, and holds what it then shows.

    Each method in `ACTIONS` is one such action, and may return a message.
    `page` and `enlarged` hold pictures, and change rarely. `state()` holds all the rest.
    """

    ACTIONS = (
        *("choose_tag", "start", "use_keywords", "rename", "remove", "restore", "leave_out"),
        *("show", "turn", "answer", "undo", "redo", "find_similar", "enlarge", "set_threshold"),
        *("strike", "save_model", "write_tags", "describe", "refresh"),
    )

    def __init__(self, review: Review, doubts: Doubts | None = None) -> None:
        self.review, (self._library, self._journal, self._namer) = review, review.internals
        self._has_doubts, self._doubts = doubts is not None, {}
        for tag, own in (doubts or {}).items():
            answered = review.answers(tag)
            if left := {path: label for path, label in own.items() if path not in answered}:
                self._doubts[tag] = left
        self.tag = next(iter(self._doubts), "") or self._last_tag()
        self.page: Json = {}
        self.enlarged: Json = {}
        self._work = Background(review)
        self._view, self._options, self._number = "browse", dict[str, Any](), 0
        self._photos: list[Path] = []
        self._skipped: set[Path] = set()
        self._patches: list[KeptPatch] = []
        # By name, in the model that the page was drawn with; and how many have each percentage.
        self._likely: dict[str, float] = {}
        self._per_percent = np.zeros(101, int)
        self._focus: str | None = None  # The photo whose answer was undone or redone last.
        self.show("doubts" if self._has_doubts else "browse")

    def state(self) -> Json:
        review, library, searches = self.review, self._library, self._work.searches
        state = {
            "folder": review.folder.name,
            "table": str(review.table),
            "modelFile": str(review.table.with_name("review.c2i")),
            "photos": len(library.catalogue.names) - len(library.unreadable),
            "waiting": self._work.waiting,
            "searches": [[own.tag, own.embedded, own.photos] for own in searches],
            "isWorking": not self._work.is_done,
            "unreadable": " ".join(skipped_files(review.unreadable)),
            "skipped": self._work.skipped,
            "hasDoubts": self._has_doubts,
            "tags": sorted({*review.tags, *self._doubts, self.tag} - {""}, key=str.casefold),
            "saved": review.tags,
            "leftOut": review.left_out,
            "removed": self._journal.removed_tags[-1:],
            "tag": self.tag,
            "focus": self._focus,
        }
        return state | (self._tag_state() if self.tag else {"answers": {}, "points": {}})

    def choose_tag(self, name: str) -> None:
        """Turn to a tag, new or known."""
        name, known = as_tag(name), [*self.review.tags, *self._doubts]
        self.tag = next((own for own in known if own.casefold() == name.casefold()), name)
        self._skipped.clear()
        needs_tag = "questions", "check", "patches", "search", "save", "doubts"
        shows_its_doubts = self._view == "doubts" and self.tag in self._doubts
        if self._view in needs_tag and self.tag not in self.review.tags and not shows_its_doubts:
            self.show("browse")
        elif self._view == "search":
            self.show("search", tags=[self.tag])
        elif self._view in ("browse", "similar") and not self._options.get("order"):
            self._draw()  # The same photos, so that one can be picked for the new tag.
        else:
            self.show(self._view, **self._options)

    def start(self, description: str, is_more: bool = False, may_download: bool = False) -> str:
        """Search a sample for the words, or a larger one than last time."""
        if needs_download(self._namer.network.weights) and not may_download:
            raise ValueError("searching by words needs a download, which you have not agreed to")
        earlier = self.review.started(self.tag)
        photos = max(SAMPLE, (earlier.searched if earlier else 0) * (_MORE if is_more else 1))
        found = self._work.start(self.tag, as_description(description), photos)
        self._skipped.clear()
        self.show("questions")
        return f"{found}." if found else "The search goes on, and you can work meanwhile."

    def use_keywords(self) -> str:
        count = self.review.use_keywords(self.tag)
        self.show("questions")
        return f"{counted(count, 'photo')} with that keyword became examples."

    def rename(self, name: str) -> str:
        old, name = self.tag, as_tag(name)
        if old in self.review.tags:
            self.review.rename(old, name)
        for search in (own for own in self._work.searches if own.tag == old):
            search.tag = name
        self.choose_tag(name)
        return f"Renamed {old} to {self.tag}. {_SIDECARS_FOLLOW}"

    def remove(self) -> str:
        if (old := self.tag) in self.review.tags:
            self.review.remove(old)
        self._work.stop(old)
        self._doubts.pop(old, None)
        self.tag = self._last_tag()
        self.show("browse")
        return f"Removed {old}. {_SIDECARS_FOLLOW}"

    def restore(self, name: str) -> str:
        if name.casefold() in map(str.casefold, self._journal.removed_tags):
            self.review.undo(name)
        self.choose_tag(name)
        return f"Brought back {name}."

    def leave_out(self, tag: str, is_left_out: bool) -> str:
        self.review.leave_out(tag, is_left_out)
        return f"{tag} will {'be left out of' if is_left_out else 'go into'} the sidecars."

    def show(self, view: str, **options: Any) -> None:
        """Go to the first page of a view."""
        if view == "check":  # New guesses would change the model that is being checked.
            self._work.stop(self.tag)
        self._photos = self._photos_of(view, options)
        self._view, self._options, self._number = view, options, 0
        self._draw()

    def turn(self, pages: int) -> None:
        """Go on or back. Questions that were left open are not asked again."""
        if self._view in ("questions", "check"):
            self._skipped.update(self._photos if self._view == "questions" else ())
            self.show(self._view)
        else:
            self._number = int(np.clip(self._number + pages, 0, self._page_count() - 1))
            self._draw()

    def answer(self, answers: Mapping[str, bool | None], point: Sequence[float] = ()) -> str:
        """Save answers. Nothing is refitted until the next page."""
        if not self.tag:
            raise ValueError("name a tag first")
        points = dict.fromkeys(answers, (point[0], point[1])) if point else None
        lost = [card["name"] for card in self.page["cards"] if "problem" in card]
        self.review.answer(
            self.tag, {n: a for n, a in answers.items() if n not in lost}, points=points
        )
        precision = self._view == "check" and self.review.precision(self.tag)
        return f"{precision}." if precision else ""

    def undo(self) -> str:
        if self.tag.casefold() in map(str.casefold, self._journal.removed_tags):
            return self.restore(self.tag)
        return self._after_step("Undid", self.review.undo_rows(self.tag), "undo")

    def redo(self) -> str:
        return self._after_step("Redid", self.review.undo_rows(self.tag, is_redo=True), "redo")

    def find_similar(self, name: str, point: Sequence[float]) -> None:
        self.show("similar", name=name, point=point)

    def enlarge(self, name: str | None) -> None:
        """Show one photo of the page larger, or with None stop doing so."""
        self.enlarged = {}
        for small in self.page.get("cards", []):
            if name and small["name"] == name:
                self.enlarged = small | photo_card(self.review.folder / name, name, _LARGE)

    def set_threshold(self, percent: int, tag: str) -> str:
        self.review.set_threshold(tag, percent / 100)
        self._redraw()
        return "Saved the threshold."

    def strike(self, number: int) -> str:
        self.review.strike(self._patches[number])
        self._draw()
        return "Struck out that patch and its look-alikes, and refitted the tag."

    def save_model(self, path: str) -> str:
        file = self.review.table.parent / Path(path.strip()).expanduser()
        check_destination(file)
        self._work.waiting = self.review.describe()
        tagger = self.review.tagger()
        tagger.save(file)
        return f"Saved {listed(tagger.classes_)} in {file}."

    def write_tags(self, style: str, dry_run: bool) -> str:
        review = self.review
        summary = review.write_tags(style=style, dry_run=dry_run)
        self._work.waiting = 0
        written = (tag for tag in review.tags if tag not in review.left_out)
        unchecked = [t for t in written if self._machine_tags(t) and not review.precision(t)]
        return summary + (f"\nPrecision is unchecked for {listed(unchecked)}." if unchecked else "")

    def describe(self) -> str:
        """Go on with the work in the background for a moment."""
        before = self._work.waiting, self._history.guesses if self.tag else None
        found = self._work.step()
        has_new_guesses = self.tag and before[1] != self._history.guesses
        if (before[0] and not self._work.waiting) or has_new_guesses:
            self._update_likely()
        return f"{found}." if found else ""

    def refresh(self) -> str:
        before = len(self.review.paths)
        self.review.refresh()
        self._work.restart()
        self.show("browse")
        return f"The folder had {counted(before, 'photo')}, and now has {len(self.review.paths)}."

    @property
    def _history(self) -> History:
        return self._journal.history(self.tag)

    def _last_tag(self) -> str:
        tags, last = self.review.tags, (self._journal.last_tag or "").casefold()
        return next(iter([*(tag for tag in tags if tag.casefold() == last), *tags]), "")

    def _tag_state(self) -> Json:
        history, start = self._history, self.review.started(self.tag)
        answers, names = history.answers, (card["name"] for card in self.page.get("cards", []))
        shown = {name: answers[name] for name in names if name in answers}
        yeses, reach = sum(bool(entry.answer) for entry in answers.values()), {}
        if self._likely:
            answered = _per_percent([self._likely[n] for n in answers if n in self._likely])
            others = (self._per_percent - answered)[::-1].cumsum()[::-1]
            reach = {"counts": (others + yeses).tolist(), "of": len(self._likely)}
        threshold, precision = round(100 * history.threshold), "Its precision is unchecked."
        if checked := self.review.precision(self.tag):
            precision = f"{checked}."
        elif self._likely and not others[threshold]:
            precision = "You have answered them all, so there is nothing to check." * bool(yeses)
        return {
            "answers": {name: entry.answer for name, entry in shown.items()},
            "points": {n: self._click(n, entry.point) for n, entry in shown.items() if entry.point},
            "yes": yeses,
            "no": len(answers) - yeses,
            "keyworded": len(self._work.keywords.get(self.tag.casefold(), set()) - answers.keys()),
            "threshold": threshold,
            "precision": precision,
            "reach": reach,
            "needsDownload": needs_download(self._namer.network.weights),
            "start": start
            and {
                "description": start.description,
                "outcome": f"{start}.",
                "isFound": bool(start.guesses),
                "more": start.searched < start.of
                and min(start.of, max(SAMPLE, _MORE * start.searched)),
            },
        }

    def _after_step(self, done: str, rows: list[Entry], verb: str) -> str:
        """Show what an undo or a redo has changed, and name it."""
        self._focus = None
        if not rows:
            return f"There is nothing to {verb} for {self.tag}."
        if step := _STEPS.get(rows[0].kind):
            if rows[0].kind == START:
                self._work.stop(self.tag)
            self._redraw()
            return f"{done} {step} for {self.tag}."
        self._bring_into_view([row.image for row in rows if row.image in self._library.paths])
        words = {True: "yes", False: "no", None: "cleared"}
        said = listed([f"{row.image} ({words[row.answer]})" for row in rows], 3)
        kind = "check" if rows[0].kind == CHECK else "answer"
        return f"{done} the {kind} on {self.tag} for {said}."

    def _bring_into_view(self, names: list[str]) -> None:
        """Put these photos on the page, so that the next key answers for the first of them."""
        shown = [card["name"] for card in self.page["cards"]]
        if names and not set(names) <= set(shown) and self._view not in ("patches", "save"):
            first, wanted = self._number * _PAGE, [self._library.paths[n] for n in names[:_PAGE]]
            rest = [path for path in self._photos[first:] if path not in wanted]
            self._photos = [*self._photos[:first], *wanted, *rest]
            self._draw()
            shown = [card["name"] for card in self.page["cards"]]
        self._focus = next((name for name in shown if name in names), None)
        if self.enlarged:
            self.enlarge(self._focus)

    def _photos_of(self, view: str, options: Json) -> list[Path]:
        review, tag = self.review, self.tag
        match view:
            case "browse":
                text = options.get("text", "").strip().casefold()
                ordered = self._in_order(options.get("order", ""))
                return [path for path in ordered if text in self._name(path).casefold()]
            case "questions" if tag:
                return review.ask(tag, _PAGE, skip=self._skipped.intersection(review.paths))
            case "check" if self._has_model():
                return review.check(tag, _PAGE)
            case "search" if wanted := [
                own for own in options.get("tags", []) if own in review.tags
            ]:
                return review.search(*wanted)
            case "similar":
                return review.similar(options["name"], tuple(options["point"]), _MOST_SIMILAR)
            case "doubts":
                return list(self._doubts.get(tag, []))
        return []

    def _in_order(self, order: str) -> list[Path]:
        wanted = {"answered": (True, False), "yes": (True,), "no": (False,)}
        if order in wanted and self.tag:
            answers = reversed(self.review.answers(self.tag).items())
            return [path for path, said in answers if said in wanted[order]]
        if order == "likeliest" and self._has_model():
            likely = self.review.probabilities(self.tag)
            return likely.sort_values(ascending=False, kind="stable").index.tolist()
        return self.review.paths

    def _redraw(self) -> None:
        """Draw the page again, with other photos if they depend on the threshold."""
        if self._view in ("check", "search"):
            self.show(self._view, **self._options)
        else:
            self._draw()

    def _draw(self) -> None:
        paths = self._photos[self._number * _PAGE :][:_PAGE]
        self.review.shown(set(paths).intersection(self.review.paths))
        cards = parallel_map(lambda p: photo_card(p, self._name(p), _SMALL), paths)
        self._patches, self.enlarged = [], {}
        self._update_likely()
        labels = self._doubts.get(self.tag, {}) if self._view == "doubts" else {}
        for path, card in zip(paths, cards, strict=True):
            card["label"] = labels.get(path)
            if card["name"] in self._likely and "problem" not in card:
                card["probability"] = self._likely[card["name"]]
                card["marks"] = marks(self.review.parts(self.tag, path))
        if self._likely and self._view == "patches":
            self._patches = self.review.tagger([self.tag]).kept_patches(self.tag)
        sources = [self._name(patch.source) for patch in self._patches]
        is_asking = self._view == "questions" and bool(self.tag)
        self.page = {
            "view": self._view,
            "options": self._options,
            "number": self._number + 1,
            "pages": self._page_count(),
            "found": len(self._photos),
            "isEnough": is_asking and not self.review.needs_questions(self.tag),
            "cards": cards,
            "patches": [
                patch_card(patch, name) | {"isGuess": name not in self._history.teaching}
                for patch, name in zip(self._patches, sources, strict=True)
            ],
        }

    def _click(self, name: str, point: Point) -> Json:
        """Return where the owner has clicked, and the outline of any region that this picks."""
        with suppress(UnreadableImageError):  # Its card says so.
            if part := self.review.picked(name, point):
                return {"point": point, "outline": outline(part.box, part.mask)}
        return {"point": point}

    def _update_likely(self) -> None:
        self._likely = {}
        # The doubts are another model's, so this one's figures beside them would mislead.
        if self._view != "doubts" and self._has_model():
            likely = self.review.probabilities(self.tag).tolist()
            self._likely = dict(zip(self._library.ready.rows, likely, strict=True))
            self._per_percent = _per_percent(likely)

    def _has_model(self) -> bool:
        return self.tag in self.review.tags and self.review.is_learned(self.tag)

    def _machine_tags(self, tag: str) -> set[Path]:
        return set(self.review.search(tag)).difference(self.review.answers(tag))

    def _page_count(self) -> int:
        return max(1, -(-len(self._photos) // _PAGE))

    def _name(self, path: Path) -> str:
        return "/".join(path.parts[len(self.review.folder.parts) :])


def _per_percent(probabilities: Sequence[float]) -> np.ndarray:
    """Count the photos whose highest threshold is each of 0% to 100%."""
    reached = np.searchsorted(np.arange(101) / 100, probabilities, side="right") - 1
    return np.bincount(reached, minlength=101)
