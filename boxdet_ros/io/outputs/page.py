"""One self-contained HTML page for a run. It has no script, and all text in it is escaped."""

import base64
from collections import Counter
from collections.abc import Iterable
from html import escape

import cv2

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.result import Result
from boxdet_ros.io.outputs.overlay import depth_picture

PAGE_FILE = "report.html"
MAX_FRAMES = 400
_WIDTH_PX = 800
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px system-ui, sans-serif }
body { max-width: 100em; margin: auto; padding: 1em; overflow-wrap: anywhere }
img { width: min(49%, 50em); min-width: min(100%, 22em); margin-right: 0.5%; vertical-align: top }
table { display: inline-table; border-collapse: collapse; margin: 0.5em 3em 0.5em 0; vertical-align: top }
th, td { padding: 0.15em 1.2em 0.15em 0; text-align: left; border-bottom: 1px solid #8884 }
section { border-top: 2px solid #8886; margin-top: 1.5em }
</style>
"""
_KEY = (
    "Green boxes are pickable, amber ones are not, and red RoIs were rejected. White is the tool at the first grasp, "
    "turquoise the workspace, red an exclusion, and yellow a sheet, pallet or tote. Purple stripes have no depth."
)


def _tag(name: str, text: object) -> str:
    return f"<{name}>{escape(str(text))}</{name}>"


def _table(titles: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    body = "".join("<tr>" + "".join(_tag("td", cell) for cell in row) for row in rows)
    return f"<table><tr>{''.join(_tag('th', title) for title in titles)}{body}</table>" if body else ""


def _image(pixels: Array, words: str) -> str:
    scale = min(1.0, _WIDTH_PX / pixels.shape[1])
    small = cv2.cvtColor(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
    data = base64.b64encode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()).decode()
    return f'<img alt="{words}" src="data:image/jpeg;base64,{data}">'


def _section(result: Result, overlay: Array | None, depth: Array | None) -> str:
    state = f"scene: {result.scene}" if depth is not None else f"{len(result.detections)} detections"
    parts = [_tag("h2", result.header.name), _tag("p", f"{result.status}: {result.message or state}")]
    parts += [] if overlay is None else [_image(overlay, "overlay")]
    parts += (
        [] if depth is None else [_image(depth_picture(depth[:: (n := 1 + depth.shape[1] // _WIDTH_PX), ::n]), "depth")]
    )
    boxes = (
        (
            box.id,
            f"{box.score:.2f}",
            " ".join(f"{value:.3f}" for value in box.position),
            " x ".join(f"{1e3 * edge:.0f}" for edge in box.size),
            ", ".join(box.size_source),
            ", ".join(box.skus),
            "yes" if box.pickable else "no: " + ", ".join(box.reasons),
        )
        for box in result.boxes
    )
    parts += [
        "<div>",
        _table(("Box", "Score", f"Centre in {result.frame_id} (m)", "Size (mm)", "From", "SKU", "Pick"), boxes),
    ]
    parts.append(_table(("Rejected", "Count"), Counter(each.reason for each in result.rejected).most_common()))
    return f"<section>{''.join(parts)}</div></section>\n"


class Page:
    """Counts every frame, and shows at most `MAX_FRAMES` of them, evenly spread."""

    def __init__(self, title: str) -> None:
        self._title, self._every = title, 1
        self._sections: list[str] = []
        self._states, self._bars, self._rejections = Counter[str](), Counter[str](), Counter[str]()

    def add(self, result: Result, overlay: Array | None, depth: Array | None) -> None:
        """A frame that failed has no pictures, and a photo no depth."""
        if self._states.total() % self._every == 0:
            self._sections.append(_section(result, overlay, depth))
        if len(self._sections) > MAX_FRAMES:
            self._sections, self._every = self._sections[::2], 2 * self._every
        self._states[result.status if depth is None else result.scene] += 1
        self._bars.update(str(reason) for box in result.boxes for reason in box.reasons or ["pickable"])
        self._rejections.update(str(each.reason) for each in result.rejected)

    def html(self) -> bytes:
        """UTF-8."""
        shown = f"{self._states.total()} frames" + f", of which one in {self._every} is shown" * (self._every > 1)
        counts = {"Frames": self._states, "Boxes": self._bars, "Rejected": self._rejections}
        parts = [_HEAD, _tag("title", self._title), _tag("h1", self._title), _tag("p", f"{shown}. {_KEY}")]
        parts += [_table((title, "Count"), counted.most_common()) for title, counted in counts.items()]
        return "".join([*parts, *self._sections]).encode(errors="replace")
