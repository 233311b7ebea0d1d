"""A label table's second step: which columns hold photos, tags, classes, groups or the split."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from c2i.labels.choices import Choices, option
from c2i.labels.tables import predictions
from c2i.labels.tables.cells import cell_meaning, column_role
from c2i.labels.tables.reading import Row, Sheet, find_table
from c2i.photos.listing import Listing
from c2i.photos.names import NameLookup, has_image_suffix, path_key
from c2i.runtime.text import file_start
from c2i.runtime.wording import listed

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".jsonl"}
_NOT_CLASSES = re.compile(
    r".*#|(.*[ _])?id|index|n[or]\.?|unnamed: \d+|(note|comment|remark)s?|total|sum|"
    r"is_(train|valid|test)|annotator|lead_time|delete_?flag"
)
# These may be classes, but are no evidence that a table holds labels.
_PROGRAMS_FLAGS = re.compile(
    r"(is|file)?[ _]?(public|favou?rite|dark|flag(ged)?|reviewed|checked|verified|deleted?|keep)"
)
_ENDS_IN_TAGS = re.compile(r"(?!pred).+(labels|[ _-]tags|keywords|classes|categories)")
_PRESENCE_HEADINGS = ("present", "value", "confidence", "relevant")
_MOST_WORDS = 4  # Cells with more, on average, are prose.
_NUMBER_OR_ADDRESS = re.compile(r"[-+\d\s.,:/TZeE%]+|\w+://.*")
# A heading with one of these words says who took a photo, where or how, and not what it shows.
_CIRCUMSTANCES = re.compile(
    r"\b(annotator|author|photographer|user|camera|station|site|location|deployment|folder|path|"
    r"url|source|licen[cs]e|date|time|id|title|caption|description|(note|comment|remark)s?|"
    r"text|prompt|creator|artist|owner|credit|copyright|sex|gender|side|view|frontal|ap)\b"
)
_OF_NAMES = re.compile(r"species|taxon|animal|finding|diagnos|label|categor", re.IGNORECASE)
_OF_CLASSES = re.compile(r"label|tag|class|categor|attribute|target|species", re.IGNORECASE)
_MOST_UNNAMED_BYTES = 50_000_000  # A larger table is only read when it is asked for.
_START_BYTES = 100_000

_FOLDER_HEADING = re.compile(
    r"(relative|sub|image|file)?[ _]?(path|folder|dir(ectory)?)", re.IGNORECASE
)
_ROWS_TRIED = 200


@dataclass
class LabelTable(Sheet):
    """A table, and the indices of the columns that play each role."""

    image: int = 0
    folder: int | None = None
    tags: list[int] = field(default_factory=list)
    classes: list[int] = field(default_factory=list)  # Only if there are no `tags`.
    left_out: list[int] = field(default_factory=list)  # Classes that the user does not want.
    unlabelled: int | None = None  # Beside the classes: Roboflow's mark on a photo without labels.
    groups: list[int] = field(default_factory=list)
    split: int | None = None
    presence: int | None = None  # Beside a tag: whether the photo has it.
    unchecked: list[Row] = field(default_factory=list)  # Predictions that are not among the rows.
    is_guess: bool = False  # Whether the tags' column was taken only for want of another.

    @property
    def reading(self) -> str:
        """Say which columns were taken for what."""
        headings = [f"“{self.header[i]}”" for i in self.tags]
        photos = f"the column “{name}”" if (name := self.header[self.image]) else "the first column"
        if self.folder is not None:
            photos += f", their folders in “{self.header[self.folder]}”,"
        labels = (
            f"lists their tags in {listed(headings)}" if self.tags else "has a column per class"
        )
        return f"names the photos in {photos} and {labels}"

    def is_yes_no_column(self, column: int) -> bool:
        """Whether every cell is yes, no, unknown or blank."""
        return all(map(cell_meaning, self.filled(column)))

    def has_yes_or_no(self, column: int) -> bool:
        return any(cell_meaning(cell) in ("yes", "no", "minus") for cell in self.filled(column))

    def holds_flags(self, column: int) -> bool:
        return self.is_yes_no_column(column) and self.has_yes_or_no(column)

    def is_headed_as_names(self, column: int) -> bool:
        return bool(_OF_NAMES.search(self.header[column])) and not self.is_yes_no_column(column)

    def holds_names(self, column: int) -> bool:
        """Whether a column could list tags: by its heading, or by words that vary between rows."""
        if self.is_headed_as_names(column):
            return True
        spaced = re.sub("_|(?<=[a-z])(?=[A-Z])", " ", self.header[column])
        if _CIRCUMSTANCES.search(spaced.lower()):
            return False
        cells = [cell for cell in self.filled(column) if not cell_meaning(cell)]
        words = [c for c in cells if not (_NUMBER_OR_ADDRESS.fullmatch(c) or has_image_suffix(c))]
        recurs = len(set(words)) < len(words)
        varies = len(set(words)) > 1 or (recurs and len(words) < len(self.rows))
        n_words = sum(len(re.split("[,;|]", cell)[0].split()) for cell in words)
        is_prose = n_words > _MOST_WORDS * len(words)
        are_codes = not recurs and all(re.fullmatch(r"[\w-]*\d[\w-]*", cell) for cell in words)
        return 2 * len(words) > len(cells) and varies and not is_prose and not are_codes


def with_roles(sheet: Sheet, photos: NameLookup, choices: Choices) -> LabelTable:
    """Work out what each column holds, as far as the user has not said it."""
    table = LabelTable(**vars(sheet))
    if choices.image_column is None:
        table.image = _image_column(table, photos)
    else:
        table.image = table.column_called(choices.image_column, "for image_column")
    table.folder = _folder_column(table, table.image, photos)
    if choices.group_column is not None:
        table.groups.append(table.column_called(choices.group_column, "to group by"))
    if (checked := predictions.checked_column(table)) is not None:
        marked = predictions.checked_rows(table, checked)
        lines = {row.line for row in marked}
        table.rows, table.unchecked = marked, [r for r in table.rows if r.line not in lines]
    rest = [i for i in table.columns if i not in (table.image, checked, *table.groups)]
    _assign_roles(table, [i for i in rest if table.header[i]], choices)
    # pandas writes its row numbers first, under no heading.
    if unnamed := [str(i + 1) for i in rest if i and not table.header[i] and table.filled(i)]:
        table.problems.append(f"Without a heading, so not used: column {listed(unnamed)}.")
    return table


# The columns that name the photos.


def _image_column(table: LabelTable, photos: NameLookup) -> int:
    """Choose the column that names the photos.

    File names count before bare names, since row numbers fit numbered photos too.
    """
    columns = table.columns
    files = [i for i in columns if any(has_image_suffix(c) for c in table.filled(i)[:20])]
    named = [i for i in columns if column_role(table.header[i]) == "image"]
    words = [i for i in named if not all(map(str.isdecimal, table.filled(i)))]
    has_row_numbers = not table.header[0] and table.filled(0)[:2] == ["0", "1"]  # From pandas.
    if has_row_numbers and any(map(photos.find, table.filled(1))) and not table.is_yes_no_column(1):
        first = [1]
    else:
        # Numbered classes would fit numbered photos too.
        first = [i for i in columns[:2] if not _OF_CLASSES.search(table.header[i])] or [0]
    choices = [i for i in files if i in named] or sorted({*files, *words}) or named or first
    if len(choices) == 1:
        return choices[0]
    found = {i: [photos.find(row[i]) for row in table.rows] for i in choices}
    counts = {i: (len({f[0] for f in found[i] if len(f) == 1}), any(found[i])) for i in choices}
    best, second = sorted(choices, key=lambda i: (counts[i], i in named, -i), reverse=True)[:2]
    pairs = zip(found[best], found[second], strict=True)
    is_rival = 2 * counts[second][0] > counts[best][0] and (second in named or best not in named)
    if is_rival and any(a and b and set(a).isdisjoint(b) for a, b in pairs):
        both = [table.header[i] for i in (best, second)]
        options = " or ".join(option("image_column", heading) for heading in both)
        raise table.error(
            table.header, f"both {both[0]!r} and {both[1]!r} name photos: give {options}"
        )
    return best


def _folder_column(table: LabelTable, image: int, photos: NameLookup) -> int | None:
    """Find the column with the photos' folders.

    Its heading must say so, unless the names alone are ambiguous. Its cells must fit most photos.
    """
    bare = [row for row in table.rows if len(path_key(row[image])) == 1]
    namesakes = [row for row in bare if len(photos.find(row[image])) > 1]
    rows = (namesakes or [row for row in bare if photos.find(row[image])])[:_ROWS_TRIED]

    def fits(column: int) -> bool:
        names = [name_in(row, image, column) for row in rows if row[column]]
        found = zip(names, map(photos.find, names), strict=True)
        return len(names) < 2 * sum(
            len(own) == 1 and path_key(photos.names[own[0]])[-2:-1] == path_key(name)[-2:-1]
            for name, own in found
        )

    headed = [i for i in table.columns if _is_folder_heading(table.header[i])]
    others = [i for i in table.columns if namesakes and i not in headed]
    return next((i for i in headed + others if i != image and fits(i)), None)


def _is_folder_heading(heading: str) -> bool:
    return _FOLDER_HEADING.fullmatch(heading) is not None


def name_in(row: Row, image: int, folder: int | None) -> str:
    """Return the name that a row gives its photo."""
    if folder is None or not row[folder] or len(path_key(row[image])) != 1:
        return row[image]
    return f"{row[folder]}/{row[image]}"


# The columns of tags, classes, groups and the split.


def _assign_roles(table: LabelTable, columns: list[int], choices: Choices) -> None:
    header, flags = table.header, set(filter(table.holds_flags, columns))
    chosen = [table.find_column(name) for name in choices.classes or ()]
    if choices.tags_column is not None:
        table.tags = [table.column_called(choices.tags_column, "for tags_column")]
    elif chosen and None not in chosen:
        table.classes = [i for i in columns if i in chosen]
        others = sorted(flags.difference(chosen))
        table.left_out = [i for i in others if not _NOT_CLASSES.fullmatch(header[i].casefold())]
    else:
        table.tags = _tag_columns(table, columns, flags)
    for i in (i for i in columns if i not in (*table.tags, *table.classes)):
        # Among the classes' own columns, group and split are classes too.
        role = None if i in flags and not table.tags else column_role(header[i])
        if role == "group":
            table.groups.append(i)
        elif role == "split" and table.split is None:
            table.split = i
        elif table.tags and header[i].casefold() in _PRESENCE_HEADINGS and table.has_yes_or_no(i):
            table.presence = i
        elif not table.tags and header[i].casefold() in ("unlabeled", "unlabelled"):
            table.unlabelled = i
    rest = [i for i in columns if i not in (*table.groups, table.split, table.unlabelled)]
    if not (table.tags or table.classes):
        _assign_classes(table, rest)
    used = (*table.tags, *table.classes, table.presence, table.folder)
    unused = [header[i] for i in rest if i not in used]
    if predictions.classes_of(header.cells):
        unused = [name for name in unused if not predictions.is_own_heading(name)]
    if unused:
        table.problems.append(f"Columns of {table.name} that were not used: {listed(unused)}.")


def _tag_columns(table: LabelTable, columns: list[int], flags: set[int]) -> list[int]:
    """Find the column that is called tags, or those called tag 1, tag 2 and so on."""
    header = table.header
    plain = [i for i in columns if column_role(header[i]) == "tags"]
    numbered = [i for i in columns if column_role(header[i].rstrip("0123456789")) == "tags"]
    flags = {i for i in flags if header[i].casefold() not in _PRESENCE_HEADINGS}
    # A column called label that holds 1 and 0, beside others that do, is a class.
    tags = [i for i in numbered if i not in flags or (i in plain and flags == {i})]
    if any(i in plain or table.filled(i) for i in tags):
        rivals = [i for i in tags if i in plain]
    else:
        ending = (i for i in columns if _ENDS_IN_TAGS.fullmatch(header[i].casefold()))
        tags = rivals = [i for i in ending if _holds_words(table, i)]
    if len(rivals) > 1:
        both = [header[i] for i in rivals[:2]]
        options = " or ".join(option("tags_column", heading) for heading in both)
        raise table.error(header, f"both {both[0]!r} and {both[1]!r} give tags: give {options}")
    return tags


def _holds_words(table: LabelTable, column: int) -> bool:
    has_letters = any(re.search(r"[^\W\d]", cell) for cell in table.filled(column))
    return has_letters and not table.is_yes_no_column(column)


def _assign_classes(table: LabelTable, columns: list[int]) -> None:
    """Take each column with a yes or a no as a class. A typo in it is refused later."""
    header = table.header
    columns = [
        i
        for i in columns
        if (not _NOT_CLASSES.fullmatch(header[i].casefold()) or table.is_headed_as_names(i))
        and (column_role(header[i]) != "image" or table.is_yes_no_column(i))
    ]
    if not columns:
        raise table.error(header, "there is no column of tags, and none for a class")
    if table.folder is not None and _is_folder_heading(header[table.folder]):
        columns = [i for i in columns if i != table.folder] or columns
    others = [i for i in columns if not (table.has_yes_or_no(i) or table.is_yes_no_column(i))]
    table.classes = [i for i in columns if i not in others]
    names = [i for i in others if table.holds_names(i)]
    flags = [header[i] for i in table.classes if table.filled(i)]
    if others == columns and len(others) == 1:
        table.tags, table.is_guess = others, not table.is_headed_as_names(others[0])
    elif others and (names or all(_PROGRAMS_FLAGS.fullmatch(name.casefold()) for name in flags)):
        plain = [header[i] for i in table.classes if table.holds_flags(i)]
        raise table.error(
            header,
            _ways_to_read(
                table, plain, names if flags else sorted(others, key=lambda i: i not in names)
            ),
        )


def _ways_to_read(table: LabelTable, flags: list[str], names: list[int]) -> str:
    """Show each way to read a table whose labels could lie in several places."""
    ways = [
        f"For the names under {table.header[i]} ({listed(dict.fromkeys(table.filled(i)), 3)}), "
        f"give {option('tags_column', table.header[i])}"
        for i in names[:3]
    ]
    if flags:
        ways.append(f"For the yes-or-no columns, give {option('classes', flags)}")
    return ".\n".join(["it is not clear which columns hold the labels", *ways])


# Whether a table that nobody named holds labels.


def is_label_table(path: Path, listing: Listing, choices: Choices) -> bool:
    """Whether a file that nobody named is plainly meant as labels, or has the chosen columns."""
    if (sheet := _table_about_the_photos(path, listing, choices)) is None:
        return False
    try:
        table = with_roles(sheet, listing.lookup, choices)
    except ValueError:
        return False
    is_plain = table.header.line and table.tags and (choices.image_column or not table.is_guess)
    return bool(is_plain or any(map(table.holds_flags, table.classes)))


def could_hold_labels(path: Path, listing: Listing) -> bool:
    """Whether a table names the photos, beside flags or names, or beside what cannot be read."""
    if (sheet := _table_about_the_photos(path, listing, Choices())) is None:
        start = file_start(path, _START_BYTES)
        cells = re.findall(r'([^,;\t"\r\n]{1,300})"?[,;\t]', start)
        is_prediction = predictions.FORMAT_HEADING in start
        return not is_prediction and any(map(listing.lookup.find, filter(has_image_suffix, cells)))
    return any(
        sheet.has_yes_or_no(i) or sheet.holds_names(i) or (sheet.header.line and role == "tags")
        for i in sheet.columns
        if (role := column_role(sheet.header[i])) in (None, "tags")
    )


def _table_about_the_photos(path: Path, listing: Listing, choices: Choices) -> LabelTable | None:
    """Return a file's table if it names some of the photos, and is not `c2i tag`'s output."""
    if path.stat().st_size > _MOST_UNNAMED_BYTES:
        return None
    try:
        sheet = LabelTable(**vars(find_table(path, listing.lookup, choices)))
        chosen = sheet.find_column(choices.image_column or "")
        image = _image_column(sheet, listing.lookup) if chosen is None else chosen
    except (ValueError, MemoryError):
        return None
    names_photos = any(listing.lookup.find(name) for name in sheet.filled(image))
    return sheet if names_photos and not predictions.classes_of(sheet.header.cells) else None
