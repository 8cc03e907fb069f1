"""Which TF topics are a camera's, and which of their transforms count. The node and replay share this."""

from collections.abc import Callable, Iterable
from typing import Any

from boxdet_ros.io.sources.streams import stamp_ns

MOVING, STATIC = "/tf", "/tf_static"
_KEPT_AFTER_A_STEP_BACK = 500  # a few seconds of odometry: a rewind of the images is known by then


def tf_topics(*names: str) -> list[str]:
    """The TF topics of the root, and of every namespace that holds one of these topics or nodes."""
    spaces = {name[:end] for name in ("/", *names) for end, letter in enumerate(name) if letter == "/"}
    return [space + kind for space in sorted(spaces) for kind in (MOVING, STATIC)]


def recorded_tf(topics: Iterable[str], images: Iterable[str], camera: str) -> dict[str, str]:
    """Those of a bag's `topics` that carry the TF of the image topic `camera`, each with the name to take it under.

    Robots in a fleet use the same frame names, so a namespace that does not hold the camera counts only if the bag has
    no other moving TF, and that namespace has none of the bag's `images`.
    """
    names, own = {topic: "/" + topic.lstrip("/") for topic in topics}, tf_topics("/" + camera.lstrip("/"))
    chosen = {topic: name for topic, name in names.items() if name in own}
    others = {name.rpartition("/")[0] for name in names.values() if name.endswith((MOVING, STATIC)) and name not in own}
    if len(others) == 1 and not any(name.endswith(MOVING) for name in chosen.values()):
        space = others.pop()
        if not any(names[image].startswith(space + "/") for image in images):
            chosen |= {
                topic: kind for topic, name in names.items() for kind in (MOVING, STATIC) if name == space + kind
            }
    return chosen


class TransformFeed:
    """Fills a store of transforms, given its `add(transform, static)` and its `clear()`, which spares static ones.

    A frame that several topics place is taken from the one in the deepest namespace.
    """

    def __init__(self, add: Callable[[Any, bool], None], clear: Callable[[], None]) -> None:
        self._add, self._clear = add, clear
        self._depths: dict[str, int] = {}
        self._latest_ns: dict[str, int] = {}
        self._since_step_back: dict[str, list[Any]] = {}

    def take(self, topic: str, message: Any) -> None:
        """Take a tf2_msgs/TFMessage."""
        depth, static = topic.count("/"), topic.endswith(STATIC)
        for stamped in message.transforms:
            child = stamped.child_frame_id.lstrip("/")
            if depth < self._depths.setdefault(child, depth):
                continue
            if depth > self._depths[child]:
                self._depths[child] = depth
                self._clear()
            self._add(stamped, static)
            if not static:
                self._remember(child, stamped)

    def _remember(self, child: str, stamped: Any) -> None:
        if stamp_ns(stamped) < self._latest_ns.get(child, 0):
            self._since_step_back[child] = []
        self._latest_ns[child] = stamp_ns(stamped)
        if (run := self._since_step_back.get(child)) is not None:
            run.append(stamped)
            if len(run) > _KEPT_AFTER_A_STEP_BACK:
                del self._since_step_back[child]

    def rewind(self) -> None:
        """Time has gone back: forget the moving transforms, but for those that have come since."""
        runs, self._since_step_back, self._latest_ns = self._since_step_back, {}, {}
        self._clear()
        for run in runs.values():
            for stamped in run:
                self._add(stamped, False)
