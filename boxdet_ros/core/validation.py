"""Check what users write with pydantic, and turn its findings into one message."""

import difflib
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StrictBool, StrictStr, TypeAdapter
from pydantic import ValidationError as Invalid

from boxdet_ros.core.errors import BoxdetError

Model = TypeVar("Model", bound=BaseModel)
_MAX_EDGE = 30.0  # no arm reaches across such a volume, while any that is written in millimetres is longer
_BRIEF = reprlib.Repr()
_BRIEF.maxlist = _BRIEF.maxtuple = 12
_BRIEF.maxlevel, _BRIEF.maxstring = 2, 60


def _no_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


# Text that spells a number counts, since YAML 1.1 reads `1e-3` as text.
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_no_truth_value)]
Whole = Annotated[int, BeforeValidator(_no_truth_value)]


def suggestion(name: object, known: Iterable[str]) -> str:
    """The end of a message about a name that may be misspelt."""
    close = difflib.get_close_matches(str(name), list(known), 1)
    return f"; did you mean {close[0]!r}?" if close else ""


def validated(model: type[Model], content: Any, origin: object, expected: str) -> Model:
    """`content` as a `model`; or an error with its `origin`, the first fault, and what is `expected` overall."""
    try:
        return model.model_validate(content)
    except Invalid as error:
        # A misspelt key also leaves one missing, and is the better clue.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = ".".join(part for part in fault["loc"] if isinstance(part, str))
        cause = {"missing": "is missing", "extra_forbidden": "is unknown", "model_type": "is not a mapping"}.get(
            fault["type"], f"has {_BRIEF.repr(fault['input'])}: {fault['msg'].removeprefix('Value error, ')}"
        )
        raise BoxdetError(f"{origin}: {f'`{key}`' if key else 'it'} {cause}. Expected {expected}") from error


@dataclass(frozen=True)
class Rule:
    """What one setting accepts: a value of its default's `kind`.

    A list has `length` numbers, or with `repeats` a multiple of that, each within `range`. With `bounds`, each group
    is minima and then maxima. A list of `texts` has names instead.
    """

    kind: type
    range: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    length: int = 0
    repeats: bool = False
    bounds: bool = False
    texts: bool = False

    def __str__(self) -> str:
        span = " from {:g} to {:g}".format(*self.range) if self.range else ""
        if self.length:
            return f"a list of {'a multiple of ' * self.repeats}{self.length} numbers{span}"
        plain: Mapping[type, str] = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
        return " or ".join(self.choices) or plain.get(self.kind, "a list of names") + span

    def check(self, name: str, value: Any) -> Any:
        """The value in its proper type."""
        try:
            return self._adapter.validate_python(value)
        except Invalid as error:
            fault = error.errors()[0]
            cause = fault["ctx"]["error"] if fault["type"] == "value_error" else f"expected {self}"
            raise BoxdetError(f"{name}: {cause}, got {_BRIEF.repr(value)}") from error

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        low, high = self.range or (None, None)
        number: Any = Annotated[Whole if self.kind is int else Number, Field(ge=low, le=high)]
        form: Any = {bool: StrictBool, str: Literal[self.choices] if self.choices else StrictStr}.get(self.kind, number)
        if self.length:
            form = Annotated[tuple[number, ...], AfterValidator(self._grouped)]
        if self.texts:  # ROS cannot type an empty list, so [""] stands for it
            form = Annotated[
                tuple[StrictStr, ...],
                BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
                AfterValidator(lambda names: tuple(filter(None, names))),
            ]
        return TypeAdapter(form)

    def _grouped(self, numbers: tuple[float, ...]) -> tuple[float, ...]:
        if len(numbers) % self.length if self.repeats else len(numbers) != self.length:
            raise ValueError(f"expected {self}")
        for start in range(0, len(numbers) if self.bounds else 0, self.length):
            group, half = numbers[start : start + self.length], self.length // 2
            edges = [high - low for low, high in zip(group[:half], group[half:], strict=True)]
            if min(edges) <= 0 and (any(group) or half == 1):  # a volume of zeros is one that is not set
                raise ValueError("each minimum must be below its maximum")
            if max(edges) > _MAX_EDGE:
                raise ValueError(f"lengths are metres, not millimetres, and a volume's edges at most {_MAX_EDGE:g}")
        return numbers
