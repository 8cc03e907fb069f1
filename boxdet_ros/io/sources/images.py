"""Image and CompressedImage messages to arrays, and any encoding to RGB or to depth."""

import re
import struct
from typing import Any

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import MAX_SIDE_PX
from boxdet_ros.core.errors import BoxdetError, FrameError
from boxdet_ros.core.jit import compiled
from boxdet_ros.io.files import decode_image

DEPTH_ENCODINGS = ("16UC1", "mono16", "32FC1")
# Channels, and OpenCV's conversion to RGB. OpenCV names a Bayer pattern by its second row.
_COLOURS: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
}
_ALIASES = {
    "8UC1": "mono8",
    "8UC3": "bgr8",
    "8UC4": "bgra8",
    "16UC1": "mono16",
    "yuv422": "uyvy",
    "yuv422_yuy2": "yuyv",
}
_DEPTH_HEADER = struct.Struct("<iff")


def _layout(encoding: str) -> tuple[str, int, int | None]:
    """NumPy type, channels, and conversion to RGB."""
    if encoding == "32FC1":
        return "f4", 1, None
    name = _ALIASES.get(encoding, encoding)
    family = re.sub("(8|16)$", "", name)
    if family not in _COLOURS:
        raise FrameError("bad_image", f"image encoding {encoding!r} is not supported")
    return "u2" if name.endswith("16") else "u1", *_COLOURS[family]


def _check_size(width: int, height: int) -> None:
    if not (0 < width <= MAX_SIDE_PX and 0 < height <= MAX_SIDE_PX):
        raise FrameError("bad_image", f"expected image sides of 1 to {MAX_SIDE_PX} px, got {width}x{height}")


def is_packed(message: Any) -> bool:
    """Whether an Image is whole, little-endian and free of row padding."""
    kind, channels, _ = _layout(message.encoding)
    whole = 0 < len(message.data) == message.step * message.height
    return whole and not message.is_bigendian and message.step == message.width * channels * int(kind[1])


def image_array(message: Any) -> Array:
    """The pixels of an Image, (H, W) or (H, W, channels), in native byte order."""
    kind, channels, _ = _layout(message.encoding)
    _check_size(message.width, message.height)
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    if message.step < message.width * channels * dtype.itemsize or len(message.data) < message.step * message.height:
        shape = f"{message.width}x{message.height} {message.encoding} with step {message.step}"
        raise FrameError("bad_image", f"truncated image: {len(message.data)} bytes for {shape}")
    strides = (message.step, channels * dtype.itemsize, dtype.itemsize)
    pixels: Array = np.ndarray((message.height, message.width, channels), dtype, message.data, strides=strides)
    return (pixels[..., 0] if channels == 1 else pixels).astype(kind, copy=False)


def to_rgb(pixels: Array, encoding: str) -> Array:
    """(H, W, 3) uint8."""
    kind, _, conversion = _layout(encoding)
    if kind == "f4":
        raise FrameError("bad_image", "the colour topic carries 32FC1, which is depth")
    if kind == "u2":
        # Cameras put 10, 12 or 16 bits in these, so scale by the bits that are used.
        pixels = (pixels >> max(0, int(pixels.max()).bit_length() - 8)).astype(np.uint8)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


@compiled
def decode_rvl(words: Array, depth: Array) -> bool:
    """Fill flat `depth` from RVL's runs of zeros and of zigzag deltas, written in 3-bit groups.

    False if the data is damaged.
    """
    nibble, filled, previous, pending, reading_zeros = 0, 0, 0, 0, True
    while filled < len(depth):
        value, shift, more = 0, 0, True
        while more:
            if nibble >= 8 * len(words) or shift > 30:
                return False
            group = int(words[nibble // 8] >> (28 - 4 * (nibble % 8))) & 15
            value, shift, more, nibble = value | (group & 7) << shift, shift + 3, group > 7, nibble + 1
        if pending:
            previous += (value >> 1) ^ -(value & 1)
            depth[filled] = previous & 0xFFFF
            filled, pending = filled + 1, pending - 1
        elif filled + value > len(depth):
            return False
        else:
            filled, pending = (filled + value, 0) if reading_zeros else (filled, value)
            reading_zeros = not reading_zeros
    return True


def _decoded(data: bytes, what: str) -> Array:
    try:
        return decode_image(data, f"compressed {what}", max_side=MAX_SIDE_PX)
    except BoxdetError as error:
        raise FrameError("bad_image", str(error)) from error


def decompress_colour(message: Any) -> Array:
    """A CompressedImage to (H, W, 3) RGB."""
    image, original = _decoded(bytes(message.data), "colour"), message.format.partition(";")[0].strip()
    if image.ndim == 2 and original.startswith("bayer"):
        return to_rgb(image, original)
    return to_rgb(image, ("mono" if image.ndim == 2 else "bgra"[: image.shape[2]]) + str(8 * image.itemsize))


def decompress_depth(message: Any) -> Array:
    """`compressedDepth` (PNG, RVL or inverse depth) or a plain 16-bit PNG, to uint16 millimetres or float32 metres."""
    data, form = bytes(message.data), message.format.lower()
    if data.startswith(b"\xff\xd8") or "jpeg" in form:
        raise FrameError(
            "bad_image", "depth is compressed as JPEG, which destroys it; use the compressedDepth transport"
        )
    if "compresseddepth" not in form:
        return _decoded(data, "depth")
    if len(data) < _DEPTH_HEADER.size + 8:
        raise FrameError("bad_image", "compressed depth is truncated or damaged")
    (_, scale, shift), data = _DEPTH_HEADER.unpack_from(data), data[_DEPTH_HEADER.size :]
    if "rvl" in form:
        width, height = struct.unpack_from("<II", data)
        _check_size(width, height)
        depth = np.zeros((height, width), np.uint16)
        if not decode_rvl(np.frombuffer(data, "<u4", (len(data) - 8) // 4, 8), depth.ravel()):
            raise FrameError("bad_image", "RVL depth is truncated or damaged")
    else:
        depth = _decoded(data, "depth")
    if form.startswith("32fc1"):
        with np.errstate(all="ignore"):
            return np.where(depth > 0, scale / (depth.astype(np.float32) - shift), np.float32(0))
    return depth
