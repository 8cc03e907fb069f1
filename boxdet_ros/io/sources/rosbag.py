"""Open and write bags with no ROS installed."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.interfaces import (
    Connection,
    Nodetype,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.io.sources.salvage import Salvaged, is_cut_off

DEFINITIONS = Path(__file__).parents[1] / "msg"
SDK_IMAGES = "/image/data"
# The RealSense SDK writes a version where the frame's name belongs. From 1 on, a float follows the pixels unannounced.
_SDK_VERSION_AT, _SDK_VERSION_1, _SDK_TRAILER = slice(12, 17), b"\x01\x00\x00\x001", 4
_STORAGE_SUFFIXES = (".mcap", ".db3")
_READ_TYPES = {"Image", "CompressedImage", "CameraInfo", "RegionOfInterest", "Header", "Time"}
_READ_TYPES |= {"TFMessage", "TransformStamped", "Transform", "Vector3", "Quaternion"}
_NEVER = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    QosLiveliness.AUTOMATIC,
    _NEVER,
    False,
)


@cache
def typestore() -> Typestore:
    """ROS 2's message types, with vision_msgs."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for path in DEFINITIONS.glob("vision_msgs/*.msg"):
        store.register(get_types_from_msg(path.read_text(), f"vision_msgs/msg/{path.stem}"))
    return store


def _default(kind: Nodetype, detail: Any) -> Any:
    if kind == Nodetype.NAME:
        return make_message(detail)
    if kind == Nodetype.BASE:
        return "" if detail[0] == "string" else 0
    (item_kind, item), length = detail
    return np.zeros(length if kind == Nodetype.ARRAY else 0, item[0]) if item_kind == Nodetype.BASE else []


def make_message(name: str, /, **values: Any) -> Any:
    """A message of the type `package/msg/Name`, with the fields that are not given left at zero."""
    missing = {key: _default(*description) for key, description in typestore().fielddefs[name][1] if key not in values}
    return typestore().types[name](**values, **missing)


def _storage_files(folder: Path) -> list[Path]:
    return sorted(
        (path for path in folder.iterdir() if path.suffix in _STORAGE_SUFFIXES),
        key=lambda path: (len(path.name), path.name),
    )


def is_bag(path: Path) -> bool:
    """Whether a path is a rosbag2 folder, one of its files, or a ROS 1 bag."""
    if path.is_dir():
        return (path / "metadata.yaml").exists() or bool(_storage_files(path))
    return path.suffix in (".bag", *_STORAGE_SUFFIXES) or path.name == "metadata.yaml"


@contextmanager
def _reading(paths: Sequence[Any]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # on damaged data the reader raises whatever its decoders do, MemoryError included
        cause = " ".join(str(error).split()).rstrip(".")[:300] or type(error).__name__
        raise BoxdetError(
            f"{paths[0].resolve()}: the bag cannot be read: {cause}. If recording was cut off, repair it first (see "
            "docs/cameras.md)"
        ) from error


def _check_definitions(store: Typestore) -> None:
    """A bag brings its own definitions, and those that we read must have the standard fields."""
    for name in store.fielddefs.keys() & typestore().fielddefs.keys():
        theirs, ours = ({key.lower() for key, _ in each.fielddefs[name][1]} for each in (store, typestore()))
        if name.rpartition("/")[2] in _READ_TYPES and ours - theirs:
            raise ValueError(f"its definition of {name} lacks {', '.join(sorted(ours - theirs))}")


def raw_messages(reader: AnyReader, connections: list[Connection]) -> Iterator[tuple[Connection, int, bytes]]:
    """The connection, time of recording and serialized content of each message."""
    with _reading(reader.paths):
        yield from reader.messages(connections) if connections else ()


def read_messages(reader: AnyReader, *topics: str) -> Iterator[tuple[str, int, Any]]:
    """The topic, time of recording and content of each message on these topics."""
    for connection, time_ns, data in raw_messages(reader, [c for c in reader.connections if c.topic in topics]):
        longer = not reader.is2 and connection.topic.endswith(SDK_IMAGES) and data[_SDK_VERSION_AT] == _SDK_VERSION_1
        with _reading(reader.paths):
            message = reader.deserialize(data[:-_SDK_TRAILER] if longer else data, connection.msgtype)
        yield connection.topic, time_ns, message


@contextmanager
def open_bag(path: Path) -> Iterator[AnyReader]:
    """A reader. A folder that lacks `metadata.yaml`, or was cut off, is read from its storage files."""
    path = path.parent if path.name == "metadata.yaml" else path
    files = _storage_files(path) if path.is_dir() else [path]
    paths: list[Any] = [Salvaged(file) if is_cut_off(file) else file for file in files]
    if paths == files and (path / "metadata.yaml").exists():
        paths = [path]
    with ExitStack() as stack:
        with _reading([path]):
            reader = stack.enter_context(AnyReader(paths or [path], default_typestore=typestore()))
            _check_definitions(reader.typestore)
        if reader.message_count and any(isinstance(each, Salvaged) for each in paths):
            print(f"{path}: the recording was cut off; reading what is whole", file=sys.stderr)
        yield reader


class BagWriter:
    """A new MCAP rosbag2. It is closed properly even after an error, so that what was written can be read."""

    def __init__(self, path: Path) -> None:
        if path.is_dir():
            path.rmdir()
        if path.exists():
            raise BoxdetError(f"{path} is a file, and a bag is a new folder")
        self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
        self._connections: dict[str, Connection] = {}
        self._writer.open()

    def write(self, topic: str, stamp_ns: int, message: Any) -> None:
        """Add a message made by `make_message`."""
        if topic not in self._connections:
            qos = [_LATCHED] if topic == "/tf_static" else []
            self._connections[topic] = self._writer.add_connection(
                topic, message.__msgtype__, typestore=typestore(), offered_qos_profiles=qos
            )
        self._writer.write(self._connections[topic], stamp_ns, typestore().serialize_cdr(message, message.__msgtype__))

    def close(self) -> None:
        """Write the index and the metadata."""
        self._writer.close()
