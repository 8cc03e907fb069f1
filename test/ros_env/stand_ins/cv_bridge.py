"""Stands in for cv_bridge, which has no ROS 2 wheel. It shares no code with the product.

Like upstream it gives a view of the message's bytes, rounds a row's length down to whole pixels, and knows only some
encodings.
"""

import numpy as np

_LAYOUTS = {
    **dict.fromkeys(("rgb8", "bgr8"), ("u1", 3)),
    **dict.fromkeys(("rgba8", "bgra8"), ("u1", 4)),
    **dict.fromkeys(("mono16", "16UC1"), ("u2", 1)),
    "mono8": ("u1", 1),
    "32FC1": ("f4", 1),
}


class CvBridgeError(TypeError):
    pass


class CvBridge:
    def imgmsg_to_cv2(self, img_msg, desired_encoding="passthrough"):
        if desired_encoding != "passthrough" or img_msg.encoding not in _LAYOUTS:
            raise CvBridgeError(f"cannot turn {img_msg.encoding} into {desired_encoding}")
        kind, channels = _LAYOUTS[img_msg.encoding]
        dtype = np.dtype("<>"[bool(img_msg.is_bigendian)] + kind)
        columns = img_msg.step // (dtype.itemsize * channels)
        rows = np.ndarray((img_msg.height, columns, channels), dtype, img_msg.data)[:, : img_msg.width]
        return np.ascontiguousarray(rows[..., 0] if channels == 1 else rows, kind)
