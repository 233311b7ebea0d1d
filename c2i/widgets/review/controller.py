"""All that the review widget does, without a browser."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from c2i.features.regions import border
from c2i.photos.decoding import UnreadableImageError
from c2i.plots.drawing import Picture
from c2i.plots.figure import Encoded
from c2i.review import Review
from c2i.review.arguments import as_tag
from c2i.review.review import Part, Point
from c2i.runtime.parallel import parallel_map
from c2i.runtime.wording import counted, listed
from c2i.tagger import KeptPatch, check_destination
from c2i.tagger.sources import Box

_PAGE = 12  # Photos.
_SECONDS_AT_ONCE = 0.5  # Of the first pass. A click waits for no more than about this.
_MOST_SIMILAR = 10 * _PAGE
_SMALL, _LARGE = 360, 1400  # The longer side of a photo on a page, and of an enlarged one.
_MARKS_FOR, _MARKS_AGAINST = 3, 1
_WEAKEST_MARK = 0.25  # As a share of the photo's strongest.

Json = dict[str, Any]


class ReviewController:
    """Carries out what a person does in the widget, and holds what it then shows.

    Each method in `ACTIONS` is one such action, and may return a message.
    `page` and `enlarged` hold pictures, and change rarely. `state()` holds all the rest.
    """

    ACTIONS = (
        *("choose_tag", "use_keywords", "show", "turn", "answer", "undo", "find_similar"),
        *("enlarge", "set_threshold", "strike", "save_model", "write_tags", "describe", "refresh"),
    )

    def __init__(self, review: Review, doubts: Mapping[str, Sequence[Path]] | None = None) -> None:
        self.review, self._doubts = review, dict(doubts or {})
        self.tag = next(iter([*self._doubts, *review.tags]), "")
        self.page: Json = {}
        self.enlarged: Json = {}
        self._waiting = review.describe(seconds=0)
        self._keywords: dict[str, int] | None = None
        self._view, self._options, self._number = "browse", dict[str, Any](), 0
        self._photos: list[Path] = []
        self._skipped: set[Path] = set()
        self._patches: list[KeptPatch] = []
        self._likely: pd.Series | None = None  # By the model that the page was drawn with.
        self.show("doubts" if self._doubts else "browse")

    def state(self) -> Json:
        review, shown = self.review, {card["name"] for card in self.page.get("cards", [])}
        tags = sorted({*review.tags, *self._doubts, self.tag} - {""}, key=str.casefold)
        state = {
            "folder": review.folder.name,
            "table": str(review.table),
            "modelFile": str(review.table.with_name("review.c2i")),
            "photos": len(review.paths),
            "waiting": self._waiting,
            "unreadable": listed(review.unreadable),
            "hasDoubts": bool(self._doubts),
            "tags": tags,
            "tag": self.tag,
        }
        if not self.tag:
            return state | {"answers": {}, "points": {}}
        answers = {self._name(path): said for path, said in review.answers(self.tag).items()}
        points = {self._name(path): point for path, point in review.points(self.tag).items()}
        precision, yeses = review.precision(self.tag), sum(answers.values())
        keyworded = {word.casefold(): n for word, n in (self._keywords or {}).items()}
        return state | {
            "answers": {name: answers[name] for name in shown & answers.keys()},
            "points": {name: self._click(name, points[name]) for name in shown & points.keys()},
            "yes": yeses,
            "no": len(answers) - yeses,
            "keyworded": keyworded.get(self.tag.casefold(), 0),
            "threshold": round(100 * review.threshold(self.tag)),
            "precision": f"{precision}." if precision else "Its precision is unchecked.",
            "reach": self._reach(),
        }

    def choose_tag(self, name: str) -> None:
        """Turn to a tag, new or known."""
        name, known = as_tag(name), [*self.review.tags, *self._doubts]
        self.tag = next((own for own in known if own.casefold() == name.casefold()), name)
        self._skipped.clear()
        if self.tag not in self.review.tags and self._keywords is None:
            self._keywords = {word: len(own) for word, own in self.review.keywords().items()}
        if self._view in ("questions", "check", "patches") and self.tag not in self.review.tags:
            self.show("browse")
        elif self._view in ("browse", "similar") and not self._options.get("order"):
            self._draw()  # The same photos, so that one can be picked for the new tag.
        else:
            self.show(self._view, **self._options)

    def use_keywords(self) -> str:
        count = self.review.use_keywords(self.tag)
        self.show("questions")
        return f"{counted(count, 'photo')} with that keyword became examples."

    def show(self, view: str, **options: Any) -> None:
        """Go to the first page of a view."""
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

    def answer(self, answers: Mapping[str, bool | None], point: Sequence[float] = ()) -> None:
        """Save answers. Nothing is refitted until the next page."""
        if not self.tag:
            raise ValueError("name a tag first")
        points = dict.fromkeys(answers, (point[0], point[1])) if point else None
        self.review.answer(self.tag, answers, points=points)

    def undo(self) -> str:
        before = self._said()
        if not self.review.undo(self.tag):
            return f"There is nothing to undo for {self.tag}."
        changed = {path for path, _ in before ^ self._said()}
        if not changed:
            self._redraw()
            return "Undid the last change."
        return f"Undid the answer for {listed(sorted(map(self._name, changed)))}."

    def find_similar(self, name: str, point: Sequence[float]) -> None:
        self.show("similar", name=name, point=point)

    def enlarge(self, name: str | None) -> None:
        """Show one photo of the page larger, or with None stop doing so."""
        self.enlarged = {}
        for small in self.page.get("cards", []):
            if name and small["name"] == name:
                self.enlarged = small | _card(self.review.folder / name, name, _LARGE)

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
        self._waiting = self.review.describe()
        tagger = self.review.tagger()
        tagger.save(file)
        return f"Saved {listed(tagger.classes_)} in {file}."

    def write_tags(self, style: str, dry_run: bool) -> str:
        summary = self.review.write_tags(style=style, dry_run=dry_run)
        self._waiting = 0
        unchecked = [tag for tag in self.review.tags if self.review.precision(tag) is None]
        return summary + (f" Precision is unchecked for {listed(unchecked)}." if unchecked else "")

    def describe(self) -> None:
        """Go on with the first pass for a moment."""
        self._waiting = self.review.describe(seconds=_SECONDS_AT_ONCE)
        if not self._waiting:
            self._likely = self._probabilities()

    def refresh(self) -> str:
        before = len(self.review.paths)
        self.review.refresh()
        self._keywords = None
        self.describe()
        self.show("browse")
        return f"The folder had {counted(before, 'photo')}, and now has {len(self.review.paths)}."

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
        if order == "answered" and self.tag:
            return list(reversed(self.review.answers(self.tag)))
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
        cards = parallel_map(lambda p: _card(p, self._name(p), _SMALL), paths)
        self._patches, self._likely, self.enlarged = [], self._probabilities(), {}
        if (likely := self._likely) is not None:
            for path, card in zip(paths, cards, strict=True):
                if path in likely.index and "problem" not in card:
                    card["probability"] = float(likely[path])
                    card["marks"] = _marks(self.review.parts(self.tag, path))
            if self._view == "patches":
                self._patches = self.review.tagger([self.tag]).kept_patches(self.tag)
        self.page = {
            "view": self._view,
            "options": self._options,
            "number": self._number + 1,
            "pages": self._page_count(),
            "found": len(self._photos),
            "cards": cards,
            "patches": [_patch_card(own, self._name(own.source)) for own in self._patches],
        }

    def _click(self, name: str, point: Point) -> Json:
        """Return where the owner has clicked, and the outline of any region that this picks."""
        with suppress(UnreadableImageError):  # Its card says so.
            if part := self.review.picked(name, point):
                return {"point": point, "outline": _outline(part.box, part.mask)}
        return {"point": point}

    def _reach(self) -> Json:
        """Return how many photos would get the tag at each threshold, in percent."""
        if self._likely is None:
            return {}
        likely, answers = self._likely, self.review.answers(self.tag)
        others = likely[~likely.index.isin(list(answers))].to_numpy()
        counts = [int(np.sum(others >= percent / 100)) for percent in range(101)]
        return {"counts": [count + sum(answers.values()) for count in counts], "of": len(likely)}

    def _probabilities(self) -> pd.Series | None:
        # The doubts are another model's, so this one's figures beside them would mislead.
        is_shown = self._view != "doubts" and self._has_model()
        return self.review.probabilities(self.tag) if is_shown else None

    def _has_model(self) -> bool:
        return self.tag in self.review.tags and self.review.is_learned(self.tag)

    def _said(self) -> set[tuple[Path, object]]:
        return {*self.review.answers(self.tag).items(), *self.review.points(self.tag).items()}

    def _page_count(self) -> int:
        return max(1, -(-len(self._photos) // _PAGE))

    def _name(self, path: Path) -> str:
        return "/".join(path.parts[len(self.review.folder.parts) :])


def _card(path: Path, name: str, max_side: int) -> Json:
    """Return a photo's name, its full size and a copy, or else why it cannot be read."""
    try:
        photo = Picture.of_photo(path, max_side)
    except UnreadableImageError as error:
        return {"name": name, "problem": error.reason}
    height, width = photo.shape
    return {"name": name, "width": width, "height": height, "picture": _address(photo)}


def _patch_card(patch: KeptPatch, name: str) -> Json:
    """Return a kept patch in its context."""
    picture = Picture.of_kept(patch)
    ((box, _, _, mask),) = picture.outlines
    shown = {"picture": _address(picture), "side": picture.shape[0], "outline": _outline(box, mask)}
    return {"name": name, "weight": patch.weight} | shown


def _marks(parts: Sequence[Part]) -> list[Json]:
    """Return the few regions that count most."""
    least = _WEAKEST_MARK * max((abs(part.value) for part in parts), default=0)
    strongest = [part for part in parts[-_MARKS_AGAINST:] if part.value < -least]
    strongest += [part for part in parts[:_MARKS_FOR] if part.value > least]
    return [{"outline": _outline(box, mask), "isFor": value > 0} for box, mask, value in strongest]


def _outline(box: Box, mask: np.ndarray) -> str:
    """Return the lines round a region, as the path of an SVG."""
    lines = border(box, mask).reshape(-1, 4)
    return "".join("M{:.1f} {:.1f}L{:.1f} {:.1f}".format(*line) for line in lines)


def _address(picture: Picture) -> str:
    """Encode the bare pixels. The page draws the outlines, so that they stay sharp at any size."""
    return Encoded.of(Image.fromarray(picture.pixels), "jpeg").address
