import pytest

from boxdet_ros.ros.health import OK, WARN, Health, Topic


@pytest.mark.parametrize(("kept", "level", "words"), [(range(40), OK, "ok"), ([0, 1, 2, 5, 6, 9], WARN, "fastdds_shm")])
def test_images_lost_in_transport_name_the_profile(kept, level, words):
    health = Health(0.017)
    for number in range(100):
        if number % 10 in kept:
            for channel in (0, 1):
                health.saw_image(channel, number * 33_333_333)
            health.saw_pair(0.0, "camera")
    verdict = health.verdict([Topic("/color", True, False), Topic("/depth", True, False)], [])
    assert verdict[0] == level and words in verdict[1]
