"""Start-up, latency, the share of frames answered and idle load of the installed node, over DDS. Part of all.sh."""

import time

import numpy as np
from frames import flickering, pallets
from rig import Camera, messages_of, running

from boxdet_ros.detection.loading import load_detector
from boxdet_ros.doctor.warmup import warm_up
from boxdet_ros.sim.shots import Shot

_SECONDS_A_SCENE = 5


def measure(camera: Camera, shots: list[Shot], rate: int, still: bool = False) -> str:
    """A table row."""
    scenes = [[messages_of(each) for each in ([shot] if still else flickering(shot))] for shot in shots]
    camera.send(scenes[0][0], rate, rate)
    camera.listen(time.monotonic() + 0.5)
    camera.latencies.clear()
    for scene in scenes:
        for i in range(_SECONDS_A_SCENE * rate):
            camera.send(scene[i % len(scene)], 1, rate)
    camera.listen(time.monotonic() + 0.5)
    median, worst = np.percentile(camera.latencies, [50, 99])
    answered, size = len(camera.latencies) / (len(scenes) * _SECONDS_A_SCENE * rate), shots[0].camera
    return (
        f"| {size.width}x{size.height} at {rate} Hz{', still' * still} | {answered:.1%} | {median:.0f} | {worst:.0f} |"
    )


if __name__ == "__main__":
    small, large = pallets(640, 360, 2), pallets(1280, 720, 4)
    first = messages_of(small[0])
    warm_up(load_detector())
    with running() as (source, node):
        start = time.monotonic()
        while not source.latencies:
            source.send(first, 1)
        ready = time.monotonic() - start
        print("\n| Input, 16 to 20 cartons | Answered | Median latency, ms | 99th percentile, ms |\n|---|---|---|---|")
        print(measure(source, small, 30), measure(source, large, 30), measure(source, large, 30, True), sep="\n")
        node.cpu_percent()
        source.listen(time.monotonic() + 10)
        print(
            f"\nFirst boxes {ready:.1f} s after the start; {node.memory_info().rss / 1e6:.0f} MB resident; "
            f"{node.cpu_percent():.1f} % of a core with no frames."
        )
