from types import SimpleNamespace

import pytest

from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.sources.pairing import NearestStamp, Pairing
from boxdet_ros.io.sources.rosbag import make_message
from boxdet_ros.io.sources.streams import COLOR, DEPTH, Stream, stamp_ns

MESSAGES, MS = Messages(make_message), 10**6


def image(stamp_ms, size=1, messages=MESSAGES):
    return Stream(SimpleNamespace(header=messages.header(stamp_ms * MS, "camera"), data=range(size)), "image")


def both(*stamps):
    return [(channel, stamp) for stamp in stamps for channel in (COLOR, DEPTH)]


def delayed(stamps, frames):
    """Depth arrives so many frames after its colour."""
    arrivals = [(i + frames * channel, channel, stamp) for i, stamp in enumerate(stamps) for channel in (COLOR, DEPTH)]
    return [(channel, stamp) for _, channel, stamp in sorted(arrivals)]


def outcome(events, max_skew=0.017, matcher=NearestStamp, messages=MESSAGES):
    """Each pair's stamps in ms, and "rewind" where there was one."""
    pairing, said = Pairing(max_skew, matcher), []
    for channel, stamp in events:
        rewound, pairs = pairing.add(channel, image(stamp, messages=messages))
        said += ["rewind"] * rewound + [tuple(stamp_ns(each) // MS for each in pair) for pair in pairs]
    return said


SECOND, LOOP = list(range(0, 1000, 33)), list(range(0, 6000, 33))
CASES = {
    "depth 0.7 s late": (delayed(SECOND, 21), SECOND),
    "depth 4.5 s late": (delayed(LOOP, 136), LOOP),
    "two swapped": (both(0, 66, 33, 99), [0, 66, 99]),
    "two swapped at a slow rate": (both(0, 4000, 2000, 6000), [0, 4000, 6000]),
    "one overtakes three": (both(0, 132, 33, 66, 99, 165), [0, 132, 165]),
    "a stale one": (both(9000, 100, 9033, 133, 9066), [9000, 9033, 9066]),
    "late depth alone": ([*both(0), (COLOR, 33), *both(66), (DEPTH, 33), *both(99)], [0, 66, 99]),
    "a rewind": (both(5000, 5033, 0, 33, 66), [5000, 5033, "rewind", 0, 33, 66]),
    "a short loop": (both(*[0, 100, 200, 300, 400] * 2), [0, 100, 200, 300, 400, "rewind", 0, 100, 200, 300, 400]),
    "stamps that stand still": (both(7, 7, 7), [7, 7, 7]),
}


@pytest.mark.parametrize("case", CASES)
def test_late_images_are_dropped_and_nothing_else_is(case):
    events, expected = CASES[case]
    assert outcome(events) == [each if each == "rewind" else (each, each) for each in expected]


def test_a_loop_with_late_depth_rewinds_once():
    said = outcome(delayed(LOOP * 2, 21))
    assert said.count("rewind") == 1 and said[-len(LOOP) :] == [(stamp, stamp) for stamp in LOOP]


def test_a_scanner_stamps_its_two_images_seconds_apart():
    events = [event for t in (0, 8000, 16000) for event in ((COLOR, t), (DEPTH, t + 3000))]
    assert outcome(events, 3.5) == [(0, 3000), (8000, 11000), (16000, 19000)]


@pytest.mark.parametrize(("size", "kept"), [(1, 51), (2**27, 8)])
def test_images_that_never_pair_are_bounded_by_time_and_by_size(size, kept):
    matcher = NearestStamp(0.017)
    pairing = Pairing(0.017, lambda _: matcher)
    for stamp in range(0, 20000, 100):
        pairing.add(COLOR, image(stamp, size))
    assert len(matcher.queues[COLOR]) == kept
