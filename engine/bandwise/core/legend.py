"""How label values are read, named and turned into classes."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Self

from pydantic import Field, model_validator

from bandwise.core.record import Record
from bandwise.errors import InputError

MAX_CLASSES = 64
# A colour's value is this plus its RGB. A grey is its plain level, so three equal bands read as one.
COLOUR = 1 << 24
BACKGROUND = 0
NO_VALUE = -(2**31)


class LabelReading(Record):
    """Polygons take their value from `field`, or else 1. A text field's value is its place in `texts`, from 1."""

    nodata_is_class: bool = False
    field: str | None = None
    texts: tuple[str, ...] = ()
    outside_is_unlabelled: bool = False
    encoding: str | None = None
    coloured: bool = False

    def for_values(self, values: Collection[int]) -> Self:
        """Among colours, greys are named as colours too."""
        return self.model_copy(
            update={"coloured": any(value >= COLOUR for value in values) and all(map(_is_colour, values))}
        )

    def colour(self, value: int) -> tuple[int, int, int]:
        red, green, blue = (value - COLOUR).to_bytes(3) if value >= COLOUR else (value,) * 3
        return red, green, blue

    def name(self, value: int) -> str:
        if self.texts:
            return self.texts[value - 1] if 0 < value <= len(self.texts) else "(outside)"
        return f"#{bytes(self.colour(value)).hex()}" if self.coloured and _is_colour(value) else str(value)

    def values(self, given: Iterable[int | str]) -> tuple[int, ...]:
        """From numbers, colours such as #00ff00, or the names in a text field, which may hold commas."""
        known = {text_key(text): value for value, text in enumerate(self.texts, 1)} | {"(outside)": BACKGROUND}
        values = set()
        for each in given:
            parts = [] if isinstance(each, int) else [each] if text_key(each) in known else each.split(",")
            values |= {each} if isinstance(each, int) else {self._value(part.strip(), known) for part in parts}
        return tuple(sorted(values))

    def _value(self, text: str, known: dict[str, int]) -> int:
        if text_key(text) in known:
            return known[text_key(text)]
        if self.texts:
            raise InputError(f"The field {self.field} has no value '{text}'. It holds: {'; '.join(self.texts)}.")
        if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
            red, green, blue = bytes.fromhex(text[1:])
            return red if red == green == blue else COLOUR + int(text[1:], 16)
        if not re.fullmatch(r"-?\d{1,9}", text):
            raise InputError(
                f"'{text}' is not a label value. Give whole numbers such as 10,30, or colours such as #00ff00."
            )
        return int(text)


class Legend(LabelReading):
    """`positive` against the rest, or else one class for each of `classes`."""

    positive: tuple[int, ...] = ()
    classes: tuple[int, ...] = Field(default=(), max_length=MAX_CLASSES)
    ignore: tuple[int, ...] = ()

    @property
    def count(self) -> int:
        return 2 if self.positive else len(self.classes)

    @property
    def codes(self) -> tuple[int, ...]:
        """What a prediction raster holds for each class index. Colours are numbered, and go in its colour table."""
        if self.positive:
            return 0, 1
        return tuple(range(self.count)) if self.coloured else self.classes

    @property
    def names(self) -> tuple[str, ...]:
        return ("negative", "positive") if self.positive else tuple(map(self.name, self.classes))

    def role(self, value: int) -> str:
        if value in self.ignore:
            return "ignored"
        return self.names[value in self.positive] if self.positive else "class"

    @model_validator(mode="after")
    def _has_classes(self) -> Self:
        if self.count < 2:
            raise ValueError("give positive values, or at least two classes")
        if list(self.classes) != sorted(set(self.classes)):
            raise ValueError("list the classes in rising order, each once")
        return self


def _is_colour(value: int) -> bool:
    return 0 <= value < 256 or COLOUR <= value < 2 * COLOUR


def text_key(text: str) -> str:
    """`Maize` and `maize ` are one class."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
