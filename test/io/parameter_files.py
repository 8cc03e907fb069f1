"""Parameter files that would lose an exclusion, each with words of the message that refuses it."""

A, B = [0.5, 0.5, 0.0, 1.0, 1.0, 1.0], [-1.0, -1.0, 0.0, -0.5, -0.5, 1.0]


def section(node, **values):
    return f"{node}:\n  ros__parameters:\n" + "".join(f"    {name}: {value}\n" for name, value in values.items())


_PLAIN = section("/**", order="nearest")
LOSING = {
    "key twice": (section("/**", exclusions=A) + f"    exclusions: {B}\n", "`exclusions` is given twice"),
    "indented too little": (_PLAIN + f"  exclusions: {A}\n", "indentation"),
    "not indented": (_PLAIN + f"exclusions: {A}\n", "indentation"),
    "second wildcard": (section("/**", exclusions=A) + _PLAIN, "is given twice"),
    "second document": (_PLAIN + "---\n" + section("/**", exclusions=A), "one document"),
    "executable's name": (_PLAIN + section("detector", exclusions=A), "`/detector` holds"),
    "beside the node's name": (section("box_detector", threads=1) + section("detector", workspace=A), "`/detector`"),
    "under another node": (_PLAIN + section("arm", speed=1, reach=2, exclusions=A), "`/arm` holds"),
    "misspelt section": (_PLAIN + section("box_detector", exclusions=A).replace("__", "_"), "indentation"),
    "two other nodes": (
        section("/left/box_detector", exclusions=A) + section("/right/box_detector", exclusions=B),
        "/left/box_detector",
    ),
    "overridden": (section("/**", exclusions=A) + section("box_detector", exclusions=B), "one would be lost"),
    "among ROS's own": (_PLAIN + f"    qos_overrides:\n      exclusions: {A}\n", "unknown parameter"),
    "millimetres": (section("/**", exclusions=[1000 * value for value in A]), "not millimetres"),
}
