"""A scale and an offset that the user gives, in place of those that the files declare."""

import math
from datetime import date
from typing import Annotated, Final

from pydantic import BeforeValidator, Field
from pydantic_core import PydanticCustomError

from bandwise.core.record import Settings

HOW_TO_GIVE: Final = "Give a number, or numbers with the dates from which they apply, as in -1000@2022-01-25"


def _schedule(text: str) -> list[tuple[date, float]]:
    """Parse offsets and the dates from which they apply. One without a date applies from the start."""
    try:
        parts = [part.partition("@") for part in text.replace("\N{MINUS SIGN}", "-").split(",")]
        pieces = [(date.fromisoformat(day.strip()) if at else date.min, float(number)) for number, at, day in parts]
    except ValueError:
        raise PydanticCustomError("offset", HOW_TO_GIVE) from None
    if len(dict(pieces)) < len(pieces) or not all(math.isfinite(number) for _, number in pieces):
        raise PydanticCustomError("offset", HOW_TO_GIVE)
    return sorted(pieces)


def _offset(given: object) -> float | str | None:
    if given is None or not str(given).strip():
        return None
    pieces = _schedule(str(given))
    return pieces[0][1] if pieces[-1][0] == date.min else written(pieces)


def written(pieces: list[tuple[date, float]]) -> str:
    """Write offsets and the dates from which they apply, as `offset` takes them."""
    return ",".join(f"{number:g}" if day == date.min else f"{number:g}@{day}" for day, number in pieces)


Scale = Annotated[float | None, Field(gt=0, allow_inf_nan=False)]
Offset = Annotated[float | str | None, BeforeValidator(_offset)]


class Calibration(Settings):
    """How stored numbers become physical values, where the user says: (stored + `offset`) × `scale`.

    An `offset` between -1 and 1 is reflectance, and is added after scaling. As text, it applies from a date on.
    """

    scale: Scale = None
    offset: Offset = None

    @property
    def is_dated(self) -> bool:
        """Whether the offset depends on an image's date."""
        return isinstance(self.offset, str)

    def offset_on(self, day: date | None) -> float | None:
        """Return the offset that is given for a date, if any."""
        if not isinstance(self.offset, str):
            return self.offset
        return next((number for first, number in reversed(_schedule(self.offset)) if day and first <= day), None)
