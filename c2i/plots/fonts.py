"""Fonts for names in scripts that Matplotlib's own font lacks, such as Chinese."""

from functools import cache

from matplotlib import font_manager
from matplotlib.text import Text


def cover(text: Text) -> None:
    """Add installed fonts to the text's own, until each of its characters has one."""
    families = text.get_fontfamily()
    added = [family for c in text.get_text() if (family := _fallback(c)) and family not in families]
    if added:
        text.set_fontfamily([*families, *dict.fromkeys(added)])


@cache
def _fallback(character: str) -> str | None:
    default = font_manager.findfont(font_manager.FontProperties())
    if character.isascii() or _has(default, character):
        return None
    upright = (
        font
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    )
    fonts = sorted(upright, key=lambda font: ("Sans" not in font.name, font.name))
    return next((font.name for font in fonts if _has(font.fname, character)), None)


def _has(file: str, character: str) -> bool:
    try:
        font = font_manager.get_font(file)
    except (OSError, RuntimeError):  # Removed since Matplotlib listed it, or damaged.
        return False
    return font.scalable and font.get_char_index(ord(character)) > 0
