"""`boxdet detect`."""

import itertools
import statistics
import sys
from argparse import Namespace
from collections import Counter, deque
from contextlib import ExitStack, closing

from rich.console import Console
from rich.table import Table
from rich.text import Text

from boxdet_ros.cli.inputs import files_read, outcomes
from boxdet_ros.cli.options import settings_from
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.result import Result
from boxdet_ros.io.files import replace_file, require_new, spare_inputs, write_image
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.outputs.overlay import draw_overlay
from boxdet_ros.io.outputs.page import PAGE_FILE, Page
from boxdet_ros.io.outputs.record import record_json
from boxdet_ros.io.sources.rosbag import BagWriter, make_message
from boxdet_ros.picking.guides import guides


def _print_boxes(result: Result) -> None:
    table = Table("id", "score", f"centre in {result.frame_id} (m)", "size (mm)", "pick", box=None)
    for box in result.boxes:
        size = " x ".join(
            f"{1e3 * edge:.0f}{'?' * (source == 'assumed')}"
            for edge, source in zip(box.size, box.size_source, strict=True)
        )
        centre = " ".join(f"{value:6.3f}" for value in box.position)
        table.add_row(
            box.id, f"{box.score:.2f}", centre, size, Text("yes" if box.pickable else "no: " + ", ".join(box.reasons))
        )
    Console().print(table)


def run(args: Namespace) -> None:
    """Write the outputs that were asked for. With none, print the last frame's boxes."""
    source = args.input.resolve()
    if args.out and args.out.resolve() in (source, source / "images", source.parent if source.is_file() else None):
        raise BoxdetError(f"--out {args.out} holds the input, which the pictures could overwrite")
    replaced = [*filter(None, [args.json]), *([*args.out.glob("*.jpg"), args.out / PAGE_FILE] if args.out else ())]
    spare_inputs(replaced, files_read(args))
    for path in (args.bag,) if args.overwrite else (args.json, args.out, args.bag):
        if path:
            require_new(path)
    # Nothing is created until the input has given its first frame.
    stream = outcomes(args)
    first, messages = next(stream), Messages(make_message)
    totals: Counter[str] = Counter()
    faults: dict[str, Result] = {}
    times: deque[float] = deque(maxlen=1000)
    with ExitStack() as stack:
        for folder in (args.out, args.json and args.json.parent):
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
        records = args.json and stack.enter_context(args.json.open("w", encoding="utf-8"))
        bag = args.bag and stack.enter_context(closing(BagWriter(args.bag)))
        page, settings = Page(args.input.name), settings_from(args)
        if args.out:  # also after Ctrl-C
            stack.callback(lambda: replace_file(args.out / PAGE_FILE, page.html()))
        for result, color, frame in itertools.chain([first], stream):
            totals.update({result.status: 1, "detections": len(result.detections), "boxes": len(result.boxes)})
            if records:
                records.write(record_json(result) + "\n")
            for topic, message in messages.outputs(result).items() if bag else ():
                if frame or topic == "boxes/report":
                    bag.write("/" + topic, result.header.stamp_ns, message)
            if color is None:
                faults.setdefault(result.status, result)
                page.add(result, None, None)
                continue
            last = result
            times.append(result.timing_ms["total"])
            if bag:
                bag.write("/boxes/detections_2d", result.header.stamp_ns, messages.detections_2d(result))
            if args.out:
                drawn = draw_overlay(
                    color, result, *((frame.camera, guides(frame, result, settings)) if frame else (None, None))
                )
                write_image(args.out / f"{result.header.name}.jpg", drawn)
                page.add(result, drawn, frame.depth if frame else None)
    notes = [
        f"{totals[status]} x {status}, first at frame {result.header.name}: {result.message}"
        for status, result in faults.items()
    ]
    if not times:
        raise BoxdetError("no frame could be used: " + "; ".join(notes))
    for note in notes:
        print("Frames not used:", note, file=sys.stderr)
    if last.boxes and (args.command == "demo" or not (args.json or args.out or args.bag)):
        _print_boxes(last)
    print(
        f"{totals['ok']} frames, {totals['detections']} detections, {totals['boxes']} boxes; median "
        f"{statistics.median(times):.1f} ms a frame"
    )
