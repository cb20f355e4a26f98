"""The one style of all figures, in colours that colour-blind readers can tell apart.

The palette is Okabe and Ito's, and series differ by marker as well. Labels are plain Unicode.
"""

from functools import cache
from typing import Any

import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from PIL import Image, ImageChops

from calming.report.numbers import number

BLUE, RED, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#222222", "#8C8C8C"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, BLACK, GREY)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
VERDICT_COLOURS = {
    "holds": BLUE,
    "refuted": RED,
    "measured": GREEN,
    "inconclusive": ORANGE,
    "outside-hypotheses": GREY,
}
DPI = 200
STYLE: Any = {
    "font.family": ["DejaVu Sans", "STIXGeneral"],
    "font.size": 7.5,
    "text.parse_math": False,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=COLOURS),
    "image.cmap": "cividis",
    "legend.frameon": False,
    "legend.fontsize": 7,
    "legend.handlelength": 1.5,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.3,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
}
# Inches around the axes: left, top, right, bottom. A panel is drawn once on a generous canvas,
# then cropped to its ink, but never inside the frame, so that panels side by side line up.
_CANVAS = (1.6, 0.5, 1.0, 1.8)
_FRAME = (0.6, 0.22, 0.15, 0.38)


def panel(
    xlabel: str,
    ylabel: str,
    *,
    title: str = "",
    log: str = "",
    wide: bool = False,
    height: float = 1.6,
) -> Axes:
    """Axes of half a line, or a whole one if `wide`. `log` is "x", "y" or "xy".

    Labelled artists get a legend below the axes, unless the panel is given its own.
    """
    width, (left, top, right, bottom) = 5.7 if wide else 2.45, _CANVAS
    size = (left + width + right, top + height + bottom)
    axes = Figure(size, dpi=DPI).add_axes(
        (left / size[0], bottom / size[1], width / size[0], height / size[1])
    )
    axes.set(xlabel=xlabel, ylabel=ylabel, title=title)
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if name in log:
            axes.set(**{f"{name}scale": "log"})
        axis.set_major_locator(_Decades(numticks=6) if name in log else _round_numbers())
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(_power if name in log else _decimal))
    return axes


def series(
    axes: Axes, x: Any, y: Any, error: Any = None, *, index: int = 0, **options: Any
) -> None:
    """The `index`-th series of a panel, with 95% error bars.

    `error` is the standard error of y, or the pair (lower, upper). `options` go to `errorbar`.
    """
    y = np.asarray(y, dtype=float)
    if isinstance(error, tuple):
        error = np.maximum([y - np.asarray(error[0]), np.asarray(error[1]) - y], 0)
    elif error is not None:
        error = 1.96 * np.asarray(error)
    look: dict[str, Any] = {
        "color": COLOURS[index % 8],
        "marker": MARKERS[(index + index // 8) % 8],
        "elinewidth": 0.8,
    }
    axes.errorbar(np.asarray(x), y, error, **(look | options))


def reference(
    axes: Axes, *, x: float | None = None, y: float | None = None, **options: Any
) -> None:
    """A dashed line at a nominal or limiting value."""
    look: dict[str, Any] = {"color": BLACK, "linestyle": "--", "linewidth": 0.7} | options
    if x is not None:
        axes.axvline(x, **look)
    if y is not None:
        axes.axhline(y, **look)


def picture(axes: Axes) -> Image.Image:
    """Draw a panel."""
    canvas = FigureCanvasAgg(axes.get_figure(root=True))
    left, bottom, right, top = (
        axes.get_position(original=True).transformed(axes.figure.transFigure).extents
    )
    if axes.get_legend() is None and (labels := axes.get_legend_handles_labels()[1]):
        letters = 22 * (right - left) / DPI
        axes.legend(
            loc="upper center",
            bbox_to_anchor=(0.45, -0.34 * DPI / (top - bottom)),
            ncols=max(1, int(letters // (max(map(len, labels)) + 5))),
        )
    renderer = _renderer(*canvas.get_width_height())
    renderer.clear()
    canvas.figure.draw(renderer)
    image = Image.fromarray(np.asarray(renderer.buffer_rgba())).convert("RGB")
    outwards = np.array([-1, -1, 1, 1])
    frame = [left, image.height - top, right, image.height - bottom]
    ends = (
        frame + outwards * DPI * np.array(_FRAME),
        np.array(ImageChops.invert(image).getbbox()) + 4 * outwards,
    )
    crop = outwards * np.max(outwards * np.array(ends), axis=0)
    return image.crop(tuple(np.clip(crop.round(), 0, image.size * 2).astype(int)))


def categories(axis: Axis, labels: Any) -> None:
    """Name the positions 0, 1, … of an axis."""
    axis.set_ticks(range(len(labels)), [str(label) for label in labels])


@cache
def _renderer(width: int, height: int) -> RendererAgg:
    """Shared, because a drawn panel keeps its renderer's pixels alive."""
    return RendererAgg(width, height, DPI)


def _round_numbers() -> MaxNLocator:
    return MaxNLocator(5, steps=[1, 2, 5, 10])


class _Decades(LogLocator):
    """Powers of ten, or other round numbers on an axis too short for three of those."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ratio = max(vmin, vmax) / min(vmin, vmax)
        if ratio < 8:
            return [tick for tick in _round_numbers().tick_values(vmin, vmax) if tick > 0]
        self.set_params(subs=(1.0, 3.0) if ratio < 300 else (1.0,))
        return super().tick_values(vmin, vmax)


def _decimal(value: float, _: Any) -> str:
    return number(float(value), 6)


def _power(value: float, _: Any) -> str:
    return number(float(value), plain=4)
