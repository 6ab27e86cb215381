"""Labels that can be read: in a font that has their letters, and clear of each other."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg

from w2v_torch.errors import printable

log = logging.getLogger(__name__)

CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}
_DIRECTIONS = np.array(
    [(1, 0), (-1, 0), (0, 1), (0, -1), (0.7, 0.7), (-0.7, 0.7), (0.7, -0.7), (-0.7, -0.7)]
)
_GAPS = np.array([6, 16, 28, 42, 60, 80, 110])  # pixels from a point to its label


def shorten(text: str) -> str:
    text = printable(text)
    return text if len(text) <= 32 else text[:31] + "…"


def fonts_for(texts: Sequence[str]) -> list[str]:
    """The default font, then installed ones for any letters that it lacks."""
    missing, families = set(map(ord, "".join(texts))), []
    fonts = sorted(
        font_manager.fontManager.ttflist,
        key=lambda f: (f.name != "DejaVu Sans", "Sans" not in f.name, f.weight != 400),
    )
    for font in fonts:
        if not missing or "Last Resort" in font.name:
            continue
        if found := missing.intersection(font_manager.get_font(font.fname).get_charmap()):
            missing -= found
            families.append(font.name)
    if missing:
        letters = "".join(map(chr, sorted(missing)[:10]))
        log.warning(f"no installed font has {letters}; the Noto fonts do")
    return families or ["DejaVu Sans"]


def label_points(axes: Any, points: np.ndarray, words: Sequence[str], bold: Sequence[bool]) -> None:
    """Put each label in the nearest free place, with a line to its point if that is far."""
    renderer = FigureCanvasAgg(axes.figure).get_renderer()
    axes.autoscale_view()
    axes.set_autoscale_on(False)
    pixels, to_data = axes.transData.transform(points), axes.transData.inverted().transform
    names, frame = [shorten(word) for word in words], axes.bbox.frozen()
    style = {"parse_math": False, "fontfamily": fonts_for(names), "zorder": 4, **CENTRED}
    taken = np.hstack([pixels - 4, pixels + 4])  # boxes, as left, bottom, right and top
    for at in np.argsort(np.logical_not(bold), kind="stable"):
        size, weight = (11, "bold") if bold[at] else (9, "normal")
        text = axes.text(*points[at], names[at], fontsize=size, fontweight=weight, **style)
        with warnings.catch_warnings(action="ignore"):
            half = text.get_window_extent(renderer).size / 2 + 1
        shifts = _DIRECTIONS * _GAPS[:, None, None] + np.sign(_DIRECTIONS) * half
        places = pixels[at] + shifts.reshape(-1, 2)
        boxes = np.hstack([places - half, places + half])
        outside = ((boxes[:, :2] < frame.min) | (boxes[:, 2:] > frame.max)).any(axis=1)
        best = int((_overlaps(boxes, taken) + 1e6 * outside).argmin())
        text.set_position(to_data(places[best]))
        taken = np.vstack([taken, boxes[best]])
        if best >= len(_DIRECTIONS):
            edge = to_data(pixels[at].clip(boxes[best, :2], boxes[best, 2:]))
            axes.plot(*np.stack([points[at], edge]).T, color="0.7", linewidth=0.5, zorder=2)


def _overlaps(boxes: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """For each box, how far it would have to move across and up to clear the taken ones."""
    left, bottom, right, top = boxes.T[:, :, None]
    across = np.minimum(right - taken[:, 0], taken[:, 2] - left).clip(min=0)
    up = np.minimum(top - taken[:, 1], taken[:, 3] - bottom).clip(min=0)
    return np.asarray(np.vecdot(across, up))
