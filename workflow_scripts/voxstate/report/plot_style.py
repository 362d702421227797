"""The Matplotlib style that all figures share, and rendering to PNG and PDF."""

import io

import matplotlib
from matplotlib.figure import Figure

BLUE = "#0072b2"
ORANGE = "#d55e00"
GREEN = "#009e73"
GREY = "#777777"
# The Okabe-Ito palette, which is safe for colour vision deficiency.
PALETTE = [BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#f0e442", "#000000"]

matplotlib.rcParams.update(
    {
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": f"cycler('color', {PALETTE})",
        "legend.frameon": False,
        "pdf.fonttype": 42,  # TrueType, because journals reject Type 3 fonts
        "text.parse_math": False,  # a $ in a label is literal
    }
)


def create_figure(width: float, height: float) -> Figure:
    """Return an empty figure of `width` by `height` inches, with constrained layout."""
    return Figure(figsize=(width, height), layout="constrained")


def render_figure(name: str, figure: Figure) -> dict[str, bytes]:
    """Return `figure` as the files "`name`.png" and "`name`.pdf", by file name."""
    # Compute the layout once, instead of once per format.
    figure.draw_without_rendering()
    figure.set_layout_engine(None)
    files = {}
    for file_format in ("png", "pdf"):
        buffer = io.BytesIO()
        figure.savefig(buffer, format=file_format, dpi=200)
        files[f"{name}.{file_format}"] = buffer.getvalue()
    return files
