"""A folder, its owner's answers, and a model for each tag."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from c2i.features.network import SIGLIP2_BASE
from c2i.features.regions import inner_point
from c2i.labels.answers.overruling import AnswerLookup
from c2i.labels.answers.table import (
    CHECK,
    FILE_NAME,
    KEYWORD,
    LEAVE_OUT,
    STRIKE,
    THRESHOLD,
    Entry,
)
from c2i.labels.formats.keywords import read_keywords
from c2i.photos.decoding import PathLike
from c2i.photos.listing import SIDECAR, photo_folder
from c2i.review.arguments import as_answer, as_description, as_point, as_tag
from c2i.review.asking import fresh_photos, has_open_questions, wanted_ranks
from c2i.review.checking import Checks
from c2i.review.history import History, Precision
from c2i.review.journal import Journal, check_table
from c2i.review.learning import Learner, TagModel
from c2i.review.library import Library
from c2i.review.naming import SAMPLE, Namer, Start, guesses_to_try
from c2i.runtime.progress import progress
from c2i.runtime.wording import listed
from c2i.tagger import KeptPatch, Tagger
from c2i.tagger.choices import AUTO, build_method
from c2i.tagger.sources import Box
from c2i.xmp.changes import NewTags
from c2i.xmp.writer import TagWriter
from c2i_core.arrays import check_count
from c2i_core.threads import single_threaded_blas

Point = tuple[float, float]


class Part(NamedTuple):
    """A patch or a region of a photo, and what it adds to a score."""

    box: Box
    mask: np.ndarray
    value: float = 0.0


class Review:
    """Learns tags for a folder of photos from yes-or-no answers, and picks the photos to ask about.

    Every answer is saved at once. A photo is given by its path, or by its name within the folder.

    Args:
        folder: searched with its subfolders.
        features: as for `Tagger`.
        answers: the table of answers. By default it is c2i-answers.csv in the folder.
        wait: describe all the photos before the first question. Otherwise only those that
            `describe` has reached are asked about.
        siglip: the network that `start` needs, by its name on the Hugging Face hub or its folder.
            By default it is google/siglip2-base-patch16-224.
        random_state: the seed of the samples.

    >>> from shutil import copy
    >>> from tempfile import TemporaryDirectory
    >>> from c2i import load_dataset
    >>> photos = load_dataset("scenes", n_images=40)
    >>> cats = [path.name for path in photos[photos.labels[:, photos.classes.index("cat")]].paths]
    >>> with TemporaryDirectory() as folder:
    ...     _ = [copy(path, folder) for path in photos.paths]
    ...     review = Review(folder, features="classic")
    ...     review.answer("cat", {cats[0]: True})
    ...     review.answer("cat", {path: path.name in cats for path in review.ask("cat")})
    ...     len(review.answers("cat")), review.tagger().classes_
    (13, ['cat'])
    """

    def __init__(
        self,
        folder: PathLike,
        *,
        features: Any = AUTO,
        answers: PathLike | None = None,
        wait: bool = True,
        siglip: PathLike | None = None,
        random_state: int = 0,
    ) -> None:
        check_count(random_state, "random_state", least=0)
        self.folder = photo_folder(folder)
        self.table = (
            Path(self.folder / FILE_NAME if answers is None else answers).expanduser().absolute()
        )
        extractor = build_method(features, "exemplars", random_state).extractor
        self._waits = wait
        self._library = Library(self.folder, extractor, self.table, random_state)
        self._journal = Journal(self.table, self._library)
        self._learner = Learner(self._library, random_state)
        self._namer = Namer(self._library, siglip or SIGLIP2_BASE)
        self._checks = Checks(self._library.settled, random_state)
        # By tag: the photos of the check under way, each with the reach of its page.
        self._drawn: dict[str, dict[str, int]] = {}
        self._shown: dict[str, str] = {}  # By name, the picture that it had when it was handed out.
        if missing := self._journal.missing:
            warnings.warn(
                "these photos are no longer in the folder, or look different, so their answers "
                f"are kept but not used: {listed(missing)}",
                stacklevel=2,
            )

    @property
    def paths(self) -> list[Path]:
        """All the photos, but for those that have turned out to be unreadable."""
        return self._paths(
            n for n in self._library.catalogue.names if n not in self._library.unreadable
        )

    @property
    def unreadable(self) -> dict[str, str]:
        """The photos that cannot be read, each with the reason."""
        return dict(self._library.unreadable)

    @property
    def skipped(self) -> dict[str, str]:
        """The other files, such as videos and previews, each with its kind. Sidecars are none."""
        listing, own = self._library.listing, (self.table, self.folder / FILE_NAME)
        files = ((file, why) for file, why in listing.left_out().items() if why != SIDECAR)
        return {listing.name(file): why for file, why in files if file not in own}

    @property
    def tags(self) -> list[str]:
        """The tags that have answers or a start, in alphabetical order."""
        return self._journal.tags

    def describe(self, *, seconds: float | None = None) -> int:
        """Extract the features of the photos that lack them, and return how many still do.

        With `seconds`, stop soon after that time. Features are indexed, so this always resumes.
        """
        self._library.describe(seconds=seconds)
        return len(self._library.waiting)

    def refresh(self) -> None:
        """Notice the photos that were added, moved, edited or removed since the review began."""
        self._library.refresh()

    def start(self, tag: str, description: str | None = None, *, photos: int = SAMPLE) -> Start:
        """Start a tag from words, by guessing which photos show it. It makes one step for `undo`.

        The first use downloads SigLIP 2, which is 1.5 GB. Its guesses stand in for yeses until
        answers replace them, and are never answers. If nothing fits, no photo gets the tag, and a
        warning says so.

        Args:
            tag: a new tag, or a known one in any letter case.
            description: what such a photo shows, as in "a dog". By default it is the tag.
            photos: the size of the random sample that is searched. A rare tag needs a larger one.
        """
        check_count(photos, "photos")
        tag = self._spelled(tag)
        words = as_description(tag if description is None else description)
        check_table(self.table)
        self._teach(tag, self._namer.rows(tag, words, photos))
        start = self.started(tag)
        assert start, "it has just been saved"
        if not start.guesses:
            more = f", or search more with photos={start.of}" if start.searched < start.of else ""
            warnings.warn(
                f"{start}. `ask` gives the closest ones. Or try other words{more}",
                stacklevel=2,
            )
        return start

    def started(self, tag: str) -> Start | None:
        """Return the outcome of the tag's last `start`, if it has had one."""
        if not (start := (history := self._history(tag)).start):
            return None
        guesses, library = self._paths(own.image for own in history.guesses), self._library
        total = len(library.catalogue.names) - len(library.unreadable)
        return Start(start.description or start.tag, guesses, start.value or 0, total)

    def answer(
        self,
        tag: str,
        answers: Mapping[Any, bool | None],
        *,
        points: Mapping[Any, Point] | None = None,
    ) -> None:
        """Say which photos show a tag. They make one step for `undo`.

        An answer holds for every identical copy. For a photo from `ask`, `check` or `shown`, it
        goes to the picture that was there at that time, even if the files have been swapped since.

        Args:
            tag: a new tag, or a known one in any letter case.
            answers: True or False for each photo, or None to withdraw an answer.
            points: for some of the yeses, where the object is: x and y in the upright photo.
                That picks the region there.
        """
        tag, name_of = self._spelled(tag), self._name_of
        given = {name_of(photo): as_answer(answer) for photo, answer in answers.items()}
        places = {name_of(photo): point for photo, point in (points or {}).items()}
        if stray := [name for name in places if not given.get(name)]:
            raise ValueError(f"{stray[0]} has a point, so its answer must be True")
        clicks = {name: as_point(point, self.folder / name) for name, point in places.items()}
        history = self._history(tag)
        given = {n: own for n, own in given.items() if own is not None or n in history.answers}
        drawn = {n: entry.value for n, entry in history.checks.items()} | self._drawn.get(tag, {})
        entries = [Entry(name, tag, own, point=clicks.get(name)) for name, own in given.items()]
        if given.keys() <= drawn.keys():
            checks = [replace(entry, kind=CHECK, value=drawn[entry.image]) for entry in entries]
            self._journal.add(checks, self._shown)
        else:
            self._teach(tag, entries, self._shown)

    def shown(self, photos: Iterable[PathLike]) -> list[Path]:
        """Note that someone is looking at these photos now, and return their paths."""
        self._library.reopen(names := list(map(self._name_of, photos)))
        for name in names:
            self._shown.pop(name, None)
        pictures = self._library.catalogue.pictures
        self._shown |= {name: pictures[name] for name in names if name in pictures}
        return [self.folder / name for name in names]

    def answers(self, tag: str) -> dict[Path, bool]:
        """Return the answers that stand for a tag, the oldest first."""
        return {
            self._library.paths[n]: bool(e.answer) for n, e in self._history(tag).answers.items()
        }

    def points(self, tag: str) -> dict[Path, Point]:
        """Return where the object is, for the yeses that say so."""
        answers = self._history(tag).answers.items()
        return {self.folder / name: entry.point for name, entry in answers if entry.point}

    def is_learned(self, tag: str) -> bool:
        """Tell whether the tag has a model. That takes a yes or a guess, and other photos."""
        return self._learned(tag)[1] is not None

    def undo(self, tag: str | None = None) -> int:
        """Take back the last step, of this tag or of any, and return its number of rows.

        A step is a call of `start`, `answer`, `use_keywords`, `strike`, `set_threshold`,
        `leave_out` or `remove`, in any window.
        """
        return len(self.undo_rows(tag))

    def redo(self, tag: str | None = None) -> int:
        """Repeat the step that was undone last, and return its number of rows.

        That is possible until the tag has a new step.
        """
        return len(self.undo_rows(tag, is_redo=True))

    def undo_rows(self, tag: str | None, *, is_redo: bool = False) -> list[Entry]:
        """Undo or redo a step, and return its rows.

        Internal: the widget names them.
        """
        change = self._journal.redo if is_redo else self._journal.undo
        rows = change(None if tag is None else as_tag(tag))
        for entry in rows:
            if entry.kind == CHECK:  # Its photo is still one of the sample, also after a restart.
                self._drawn.setdefault(self._spelled(entry.tag), {})[entry.image] = entry.value or 0
            elif entry.kind != LEAVE_OUT:
                self._drawn.pop(self._spelled(entry.tag), None)
        return rows

    def rename(self, tag: str, name: str) -> None:
        """Give a tag another name or letter case. Its sidecars follow at the next `write_tags`."""
        tag, name = self._known(tag), as_tag(name)
        self._journal.rename(tag, name)
        self._drawn[name] = self._drawn.pop(tag, {})

    def remove(self, tag: str) -> None:
        """Remove a tag with all its answers. Its sidecars follow at the next `write_tags`."""
        self._journal.remove(tag := self._known(tag))
        self._drawn.pop(tag, None)

    def leave_out(self, tag: str, is_left_out: bool = True) -> None:
        """Keep a tag out of the sidecars, or with False let it in again. Its answers stay."""
        if self._history(tag := self._known(tag)).is_left_out != is_left_out:
            self._journal.add([Entry("", tag, kind=LEAVE_OUT, value=int(is_left_out))], {})

    @property
    def left_out(self) -> list[str]:
        """The tags that `write_tags` leaves out, and takes out of the sidecars that have them."""
        return [own.tag for _, own in sorted(self._journal.histories.items()) if own.is_left_out]

    @property
    def internals(self) -> tuple[Library, Journal, Namer]:
        """The photos, the answers and the search by words.

        Internal: the widget shows how far each has got.
        """
        return self._library, self._journal, self._namer

    def keywords(self) -> dict[str, list[Path]]:
        """Return the photos that have each of the owner's keywords, in sidecars or embedded."""
        listing = self._library.listing
        if (found := read_keywords(listing, listing.others)) is None:
            return {}
        columns = zip(found.classes, found.labels.T, strict=True)
        return {word: [listing.photos[i] for i in np.flatnonzero(has)] for word, has in columns}

    def use_keywords(self, tag: str) -> int:
        """Answer yes for the unanswered photos that have the tag as a keyword, and count them."""
        tag, answered = self._spelled(tag), self._history(tag).answers
        keywords = {word.casefold(): photos for word, photos in self.keywords().items()}
        names = [self._library.listing.name(path) for path in keywords.get(tag.casefold(), [])]
        self._library.catalogue.open(names)
        new = [
            name
            for name in names
            if name not in answered and name in self._library.catalogue.pictures
        ]
        self._teach(tag, [Entry(name, tag, True, KEYWORD) for name in new])
        return len(new)

    def ask(self, tag: str, count: int = 12, *, skip: Iterable[PathLike] = ()) -> list[Path]:
        """Return the photos whose answers would teach the most, the likeliest first.

        It leaves out answered photos, those in `skip`, and near-duplicates of answered or returned
        ones. Until the tag has a model, they are those that its `start` picked, or random ones.
        """
        check_count(count, "count")
        history, model = self._learned(tag)
        ready, skipped = self._library.ready, set(map(self._library.name_of, skip))
        answered = np.array([ready.rows[n] for n in history.answers if n in ready.rows], int)
        closed = [*answered, *(ready.rows[name] for name in skipped if name in ready.rows)]
        rows, ranks = np.setdiff1d(np.arange(len(ready)), closed), np.arange(count)
        if model:
            rows = rows[np.argsort(-model.probabilities[rows], kind="stable")]
            labels = np.array([entry.answer for entry in history.answers.values()], bool)
            likely, has_guesses = model.probabilities[rows], bool(history.guesses)
            ranks = wanted_ranks(likely, labels, count, has_guesses=has_guesses)
            tried = [ready.rows.get(entry.image, -1) for entry in guesses_to_try(history)]
            places = np.flatnonzero(np.isin(rows, tried))[:count]
            ranks[: len(places)] = places
        else:
            closest = [ready.rows.get(entry.image) for entry in history.guesses + history.closest]
            first = [row for row in closest if row is not None and row not in closed]
            rows = np.r_[first, np.setdiff1d(rows, first)].astype(int)
        chosen = fresh_photos(ready, rows, ranks, answered)
        return self.shown(ready.photos[row].name for row in chosen)

    def needs_questions(self, tag: str) -> bool:
        """Tell whether more questions are likely to help, since the model has doubts left."""
        history, model = self._learned(tag)
        if model is None:
            return True
        rows = [model.ready.rows[name] for name in history.answers if name in model.ready.rows]
        labels = np.array([entry.answer for entry in history.answers.values()], bool)
        return has_open_questions(np.delete(model.probabilities, rows), labels)

    @single_threaded_blas
    def similar(self, photo: PathLike, point: Point, count: int = 12) -> list[Path]:
        """Return the other photos that best match the part of a photo round this x and y."""
        check_count(count, "count")
        name = self._library.name_of(photo)
        point = as_point(point, self.folder / name)
        self._library.describe(None if self._waits else [name])
        ready = self._library.ready
        meant = self._learner.meant_patches(name, point)
        patches = ready.bags[ready.rows[name]][meant]
        distances = ready.bags.distances(patches, range(len(ready))).mean(axis=1)
        names = (ready.photos[row].name for row in np.argsort(distances, kind="stable"))
        return self._paths(other for other in names if other != name)[:count]

    def probabilities(self, tag: str) -> pd.Series:
        """Return the model's probability for each photo, by its path. Answers do not replace it."""
        model = self._model(tag)
        paths = self._paths(photo.name for photo in model.ready.photos)
        return pd.Series(model.probabilities, pd.Index(paths, name="path"), name=self._spelled(tag))

    def evidence(self, tag: str, photo: PathLike) -> list[tuple[Box, float]]:
        """Return the regions of a photo that add to its score or take from it, and by how much.

        The strongest for the tag come first. `tagger().explain` also gives the patches they match.
        """
        return [(part.box, part.value) for part in self.parts(tag, photo)]

    def parts(self, tag: str, photo: PathLike) -> list[Part]:
        """Return what `evidence` does, with the mask of each region.

        Internal: the widget outlines them.
        """
        name, model = self._library.name_of(photo), self._model(tag)
        if name not in model.ready.rows:
            return []
        places, contributions = model.matches(model.ready.rows[name])
        totals, image = np.bincount(places, contributions), self._library.patches(name)
        ranked = sorted(set(places.tolist()), key=lambda place: -totals[place])
        return [
            Part(tuple(image.boxes[k].tolist()), image.masks[k], float(totals[k])) for k in ranked
        ]

    def picked(self, photo: PathLike, point: Point) -> Part | None:
        """Return the region that a click picks, or None if the features are plain patches.

        Internal: the widget outlines it.
        """
        image = self._library.patches(self._library.name_of(photo))
        place = image.at(point)
        return (
            None
            if image.cells is None
            else Part(tuple(image.boxes[place].tolist()), image.masks[place])
        )

    def search(self, *tags: str) -> list[Path]:
        """Return the photos that have all these tags, by an answer or else by the model.

        The surest come first.
        """
        if not tags:
            raise ValueError("search needs at least one tag")
        found = [self._having(tag) for tag in tags]
        names = set(found[0]).intersection(*found)
        return self._paths(sorted(names, key=lambda n: (-min(own[n] for own in found), n)))

    def threshold(self, tag: str) -> float:
        """Return the probability from which a photo gets the tag."""
        return self._history(tag).threshold

    def set_threshold(self, tag: str, probability: float) -> None:
        """Save another threshold, from 0.01 to 0.99 in hundredths. The tag is then unchecked."""
        if not 0.01 <= probability <= 0.99:
            raise ValueError(f"a threshold must be from 0.01 to 0.99, not {probability!r}")
        tag, percent = self._known(tag), round(100 * probability)
        if percent != round(100 * self.threshold(tag)):
            self._teach(tag, [Entry("", tag, kind=THRESHOLD, value=percent)])

    def check(self, tag: str, count: int = 12) -> list[Path]:
        """Return a random sample of the unanswered photos that the model tags.

        Once you have answered them all, there is a `precision`. Ask again for a narrower interval.
        """
        check_count(count, "count")
        tag = self._spelled(tag)
        names, reach = self._checks.draw(self._history(tag), self._model(tag), count)
        self._drawn.setdefault(tag, {}).update(dict.fromkeys(names, reach))
        return self.shown(names)

    def precision(self, tag: str) -> Precision | None:
        """Return the outcome of the tag's random check, or None if it is unchecked.

        A check ends with any other answer, a strike or a new threshold.
        """
        history = self._history(tag)
        is_checked = history.checks and self.is_learned(tag)
        return self._checks.precision(history, self._model(tag)) if is_checked else None

    def strike(self, patch: KeptPatch) -> None:
        """Bar a patch and its look-alikes from its tag. It is one of `tagger().kept_patches`."""
        point = as_point(tuple(inner_point(patch.source_box, patch.source_mask)), patch.source)
        tag, name = self._known(patch.label), self._library.name_of(patch.source)
        self._teach(tag, [Entry(name, tag, kind=STRIKE, point=point)])

    def tagger(self, tags: Sequence[str] | None = None) -> Tagger:
        """Return a fitted tagger for these tags, or for all that have been learned."""
        if not all((self.folder / name).exists() for name in self._taught_photos()):
            self.refresh()  # The model holds crops of photos, so it must find them.
        if isinstance(tags, str):
            tags = [tags]
        learned = self._learned_tags() if tags is None else list(map(self._spelled, tags))
        if not learned:
            raise ValueError("no tag is learned yet: answer yes for a photo, or undo a strike")
        # Every answered photo is described first, so that the models share one snapshot.
        self._library.describe(self._taught_photos())
        histories = {tag: self._history(tag) for tag in learned}
        models = {tag: self._model(tag) for tag in histories}
        return self._learner.tagger(histories, models, {t: self.precision(t) for t in histories})

    def write_tags(self, *, style: str = "auto", embed: bool = False, dry_run: bool = False) -> str:
        """Write every photo's tags to its XMP sidecar, as `c2i tag --xmp` does. Return the counts.

        Args:
            style: "long" for photo.jpg.xmp, "short" for photo.xmp, or "auto" for the sidecar that
                a photo has, and otherwise a long one.
            embed: also write them into the photos, through exiftool.
            dry_run: only count what would change.
        """
        writer = TagWriter(style, embed=embed, dry_run=dry_run)
        self.refresh()
        self.describe()
        if not (tags := self.tags) and not self.table.exists():
            raise ValueError("there is no tag to write yet")
        having = {tag: self._having(tag) for tag in tags}
        # Folders above and below may have reviews too.
        table = self.table if self.table.exists() else None
        said = AnswerLookup([self.folder], table, keeps_track=not dry_run)
        for name in progress(sorted(self._ready()), "Writing tags"):
            given = [tag for tag in tags if name in having[tag]]
            photo = self.folder / name
            writer.write(photo, NewTags.overruled(*said.to_write(photo, given)))
        return writer.summary

    def _paths(self, names: Iterable[str]) -> list[Path]:
        return [self._library.paths[name] for name in names]

    def _taught_photos(self) -> list[str]:
        return list(
            dict.fromkeys(n for own in self._journal.histories.values() for n in own.photos)
        )

    def _name_of(self, photo: PathLike) -> str:
        """Return a photo's name, also if it has moved since it was shown."""
        try:
            return self._library.name_of(photo)
        except ValueError:
            gone = (name for name in self._shown if self.folder / name == self.folder / photo)
            if (name := next(gone, None)) is None:
                raise
            return name

    def _ready(self) -> Mapping[str, int]:
        """Return the photos that the models see."""
        if self._waits:
            self.describe()
        return self._library.ready.rows

    def _spelled(self, tag: str) -> str:
        return self._history(tag).tag

    def _known(self, tag: str) -> str:
        if (tag := self._spelled(tag)) not in self.tags:
            raise ValueError(
                f"there is no tag {tag!r}; the tags are: {listed(self.tags) or 'none'}"
            )
        return tag

    def _history(self, tag: str) -> History:
        return self._journal.history(as_tag(tag))

    def _teach(self, tag: str, entries: list[Entry], shown: Mapping[str, str] = {}) -> None:
        self._journal.add(entries, shown)
        self._drawn.pop(tag, None)

    def _learned(self, tag: str) -> tuple[History, TagModel | None]:
        self._ready()
        history = self._history(tag)
        return history, self._learner.model(as_tag(tag), history)

    def _model(self, tag: str) -> TagModel:
        _, model = self._learned(self._known(tag))
        if model is None:
            raise ValueError(f"{tag!r} is not learned yet: it needs a yes, and photos without it")
        return model

    def _learned_tags(self) -> list[str]:
        learned = [tag for tag in progress(self.tags, "Tags") if self.is_learned(tag)]
        if learned and (others := [tag for tag in self.tags if tag not in learned]):
            warnings.warn(f"not learned yet, so left out: {listed(others)}", stacklevel=3)
        return learned

    def _having(self, tag: str) -> dict[str, float]:
        """Return by name how sure each photo with the tag is of it. A yes counts as 1."""
        history, model = self._learned(self._known(tag))
        having = {name: 1.0 for name, entry in history.answers.items() if entry.answer}
        if model is None:
            return having
        for row in np.flatnonzero(model.probabilities >= history.threshold):
            if (name := model.ready.photos[row].name) not in history.answers:
                having[name] = float(model.probabilities[row])
        return having
