"""Fonts for names in scripts that Matplotlib's own font lacks, such as Chinese."""

from functools import cache

from matplotlib import font_manager
from matplotlib.text import Text


def add_fallbacks(text: Text) -> None:
    """Add installed fonts to the text's own, until each of its characters has one."""
    families = text.get_fontfamily()
    if (needed := families_for(text.get_text(), families)) != families:
        text.set_fontfamily(needed)


def families_for(words: str, families: list[str]) -> list[str]:
    """Return these font families, and after them any others that the words need."""
    return list(dict.fromkeys([*families, *filter(None, map(_fallback_family, words))]))


@cache
def _fallback_family(character: str) -> str | None:
    """Return a font that has the character. None if the default has it, or no font does."""
    default = font_manager.findfont(font_manager.FontProperties())
    if character.isascii() or _has_glyph(default, character):
        return None
    upright = (
        font
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    )
    fonts = sorted(upright, key=lambda font: ("Sans" not in font.name, font.name))
    return next((font.name for font in fonts if _has_glyph(font.fname, character)), None)


def _has_glyph(file: str, character: str) -> bool:
    try:
        font = font_manager.get_font(file)
    except (OSError, RuntimeError):  # Removed since Matplotlib listed it, or damaged.
        return False
    return font.scalable and font.get_char_index(ord(character)) > 0
