"""Feed the node at 30 Hz with faults mixed in. It must answer after each, and its memory must stay flat.

test/ros_env/run python benchmarks/soak.py [MINUTES]
"""

import itertools
import json
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from frames import pallets
from rig import MESSAGES, Camera, messages_of, running
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from boxdet_ros.sim.shots import Shot

_MAX_GROWTH = 0.05


def faults(camera: Camera, shot: Shot, other: Shot) -> list[Callable[[], None]]:
    """Each lasts a second or more. `other` has another resolution."""
    (info, color, depth), (other_info, _, other_depth) = messages_of(shot), messages_of(other)
    cut, unknown, blank = messages_of(shot)[2], messages_of(shot)[1], messages_of(shot)[0]
    cut.data, unknown.encoding, blank.k = cut.data[:-10], "nv99", np.zeros(9)
    noise = np.random.default_rng(0).integers(0, 65535, shot.depth_mm.shape, np.uint16)
    wrong = [
        messages_of(replace(shot, depth_mm=0 * shot.depth_mm)),
        messages_of(replace(shot, depth_mm=noise)),
        messages_of(replace(shot, color=0 * shot.color)),
        messages_of(other),
        [other_info, color, depth],
        [blank, color, depth],
        [info, color, other_depth],
        [info, color, cut],
        [info, unknown, depth],
        [info, color, MESSAGES.image(shot.depth_mm, 0, "infrared")],
        [info, MESSAGES.image(shot.color, 0, "elsewhere"), MESSAGES.image(shot.depth_mm, 0, "elsewhere")],
        [info, color],
    ]
    return [
        *(lambda messages=messages: camera.send(messages, 30) for messages in wrong),
        lambda: camera.send([info, color, depth], 30, shifts=(0, 0, 0.7)),
        lambda: camera.send([info, color, depth], 30, shifts=(-100, -100, -100)),
        lambda: camera.listen(time.monotonic() + 3),
    ]


def main(minutes: float) -> bool:
    """Whether the node passed."""
    shots, other, statuses = pallets(640, 480, 7), pallets(848, 480, 1)[0], Counter[str]()
    with running("fixed_frame:=odom") as (camera, node):
        camera.create_subscription(
            String, "boxes/report", lambda m: statuses.update([json.loads(m.data)["status"]]), 50
        )
        tf, pose = camera.create_publisher(TFMessage, "/tf", 50), np.diag([1.0, -1, -1, 1])
        camera.create_timer(0.02, lambda: tf.publish(MESSAGES.tf(pose, time.time_ns(), "odom", "camera")))
        scenes, mishaps = [messages_of(shot) for shot in shots], faults(camera, shots[0], other)
        while not camera.latencies:
            camera.send(scenes[0], 1)
        end, memory, silences = time.monotonic() + 60 * minutes, [], 0
        for scene, fault in zip(itertools.cycle(scenes), itertools.cycle(mishaps)):
            if time.monotonic() > end or node.poll() is not None:
                break
            fault()
            camera.send(scene, 30)
            camera.latencies.clear()
            camera.send(scene, 30)
            silences += not camera.latencies
            memory.append(node.memory_info().rss / 1e6)
        alive, tenth = node.poll() is None, max(1, len(memory) // 10)
    early, late = statistics.median(memory[tenth : 2 * tenth]), statistics.median(memory[-tenth:])
    print(f"{len(memory)} faults, {silences} not recovered from; frames: {dict(statuses)}")
    print(f"Resident: {early:.0f} MB in the second tenth of the run, {late:.0f} MB in the last; alive: {alive}")
    return alive and not silences and not statuses["internal_error"] and late < early * (1 + _MAX_GROWTH)


if __name__ == "__main__":
    sys.exit(not main(float(sys.argv[1]) if sys.argv[1:] else 30))
