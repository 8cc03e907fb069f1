"""JSON and YAML text to values, with nothing lost or multiplied on the way. Faults are `ValueError` or YAML's own."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import yaml

_MAX_GROWTH, _SMALL = 10, 100_000  # aliases may make a text this many times longer, or this many characters
_NEAR = 30  # characters quoted on each side of a fault


class _Loader(yaml.SafeLoader):
    """Also reads the tag that `launch_ros` puts on lists."""


_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _Loader.yaml_constructors["tag:yaml.org,2002:seq"])


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(content := dict(pairs)) < len(pairs):
        raise ValueError(f"`{Counter(key for key, _ in pairs).most_common(1)[0][0]}` is given twice")
    return content


def parse_json(text: str) -> Any:
    """A repeated key is refused."""
    return json.loads(text, object_pairs_hook=_unique)


def _checked_size(node: yaml.Node, sizes: dict[yaml.Node, float]) -> float:
    """Characters that a node has once its aliases are written out; infinite if it holds itself."""
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 1
    if node not in sizes:
        sizes[node], parts = float("inf"), node.value
        if isinstance(node, yaml.MappingNode):
            parts, lines = [part for pair in node.value for part in pair], dict[str, int]()
            for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
                line = key.start_mark.line + 1
                if key.value in lines:
                    raise ValueError(f"`{key.value}` is given twice, on lines {lines[key.value]} and {line}")
                lines[key.value] = line
        sizes[node] = 1 + sum(_checked_size(part, sizes) for part in parts)
    return sizes[node]


def parse_yaml(text: str, as_text: bool = False) -> Iterator[Any]:
    """Each document in turn. A repeated key is refused, and so are aliases that grow without bound."""
    loader = yaml.BaseLoader(text) if as_text else _Loader(text)
    for root in yaml.compose_all(text, type(loader)):
        if _checked_size(root, {}) > max(_MAX_GROWTH * len(text), _SMALL):
            raise ValueError("its aliases (*name) refer to themselves or repeat too much; write the values out")
        yield loader.construct_document(root)  # type: ignore[no-untyped-call]


def describe_fault(error: Exception, text: str) -> str:
    """A parser's complaint on one line, with the text at which it stopped."""
    if isinstance(error, json.JSONDecodeError):
        problem, line, at = error.msg, error.lineno, error.pos
    elif isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        problem, line, at = str(error.problem), error.problem_mark.line + 1, error.problem_mark.index
    else:
        return " ".join(str(error).split())
    near = text[max(text.rfind("\n", 0, at) + 1, at - _NEAR) : at + _NEAR].partition("\n")[0]
    unseen = ". It has no-break spaces, as text from a web page does; retype them" if "\xa0" in text else ""
    return f"line {line}, {near!r}: {problem}{unseen}" if text.strip() else "it is empty"
