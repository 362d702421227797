"""Font selection for user-supplied text in figures."""

import functools
from collections.abc import Iterable

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

DEFAULT_FONT = "DejaVu Sans"


class FontFallback:
    """Finds installed fonts that cover `texts`.

    A text with a character that no font covers gets a placeholder such as "[1]", which the figure's
    caption explains.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self.placeholders: dict[str, str] = {}  # by text
        font_families = [DEFAULT_FONT]
        for text in dict.fromkeys(texts):
            text_families = [
                _find_font_family(character) for character in text if not character.isspace()
            ]
            if None in text_families:
                self.placeholders[text] = f"[{len(self.placeholders) + 1}]"
            else:
                font_families += filter(None, text_families)
        self.font_families = list(dict.fromkeys(font_families))

    def use_fonts(self) -> None:
        """Set Matplotlib's global font families, for all figures that are created afterwards."""
        matplotlib.rcParams["font.family"] = self.font_families

    def __call__(self, text: str) -> str:
        """Return the placeholder of `text` if it has one, and otherwise `text`."""
        return self.placeholders.get(text, text)


@functools.cache
def _read_code_points(font_path: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(font_path).get_charmap())
    except OSError, RuntimeError:  # The font was removed after Matplotlib cached its path.
        return frozenset()


@functools.cache
def _find_font_family(character: str) -> str | None:
    # Matplotlib's Last Resort font maps every character to a box.
    families = {
        font.name for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name
    }
    for family in [DEFAULT_FONT, *sorted(families)]:
        font_path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        if ord(character) in _read_code_points(font_path):
            return family
    return None
