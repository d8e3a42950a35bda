"""The style file, and how a figure becomes a file."""

import io
import textwrap
import warnings
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from PIL import Image

SEEDS_BAND = "range of seeds"  # its id in matplotlib, which tells it from other shaded areas


def unset_style() -> dict[str, object]:
    """The style file's settings, without those that the user has changed from matplotlib's own."""
    ours = mpl.rc_params_from_file(Path(__file__).with_name("effdepth.mplstyle"), use_default_template=False)
    return {name: value for name, value in ours.items() if mpl.rcParams[name] == mpl.rcParamsDefault[name]}


def has_seeds_band(figure: Figure) -> bool:
    """Whether a curve joins several seeds. That of a single seed has an empty band."""
    return any(each.get_gid() == SEEDS_BAND and each.get_paths() for ax in figure.axes for each in ax.collections)


def render(figure: Figure, scale: str) -> dict[str, bytes]:
    """PNG and PDF, with the scale written underneath. The bytes depend on nothing but the figure."""
    files = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a user's own names, in any script
        figure.set_dpi(110)
        if engine := figure.get_layout_engine():  # finding the layout is most of the work, and it serves both
            engine.execute(figure)
        figure.set_layout_engine(None)
        box, text = figure.get_tightbbox(), textwrap.fill(scale, int(figure.get_figwidth() * 16))
        x, y = ((box.x0 + box.x1) / 2, box.y0 - 0.08) / figure.get_size_inches()
        footer = figure.text(x, y, text, size=7.5, color="0.35", ha="center", va="top")
        box = box.union([box, footer.get_window_extent().transformed(figure.dpi_scale_trans.inverted())]).padded(0.08)
        for ending, metadata in (("png", {"Software": None}), ("pdf", {"CreationDate": None})):
            figure.savefig(buffer := io.BytesIO(), format=ending, dpi=110, metadata=metadata, bbox_inches=box)
            files[ending] = buffer.getvalue()
    # In 256 colours a plot is a third of the size, and the repository holds each three times.
    picture = Image.open(io.BytesIO(files["png"])).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    picture.save(buffer := io.BytesIO(), "png")
    return files | {"png": buffer.getvalue()}
