"""Font selection for user-supplied text in figures."""

import warnings

import pytest

from voxstate.report.font_fallback import FontFallback
from voxstate.report.plot_style import create_figure, render_figure


@pytest.mark.parametrize("text", ["健康", "Größe", "ᚠ\U00012000"])
def test_font_fallback_avoids_missing_glyphs(text):
    font_fallback = FontFallback(["plain", text])
    font_fallback.use_fonts()
    figure = create_figure(2, 2)
    figure.subplots().set_title(font_fallback(text))
    with warnings.catch_warnings(action="error"):  # Matplotlib warns for each missing glyph.
        render_figure("a", figure)
    assert font_fallback("plain") == "plain"
    assert font_fallback(text) in (text, "[1]")
    assert text != "Größe" or not font_fallback.placeholders
