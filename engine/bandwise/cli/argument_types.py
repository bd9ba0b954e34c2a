"""Values of options, with messages that say what is wanted."""

import math
from argparse import ArgumentTypeError
from contextlib import suppress


def names(text: str) -> tuple[str, ...]:
    return tuple(text.split(","))


def integers(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(part) for part in text.split(","))
    except ValueError:
        raise ArgumentTypeError(f"'{text}' is not a list of whole numbers, such as 3 or 10,30") from None


def amount(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"'{text}' is not a number from 0")


def positive(text: str) -> float:
    if not (value := amount(text)):
        raise ArgumentTypeError(f"'{text}' is not above 0")
    return value


def percentage(text: str) -> float:
    try:
        if abs(float(text)) <= 100 and not 0 < float(text) < 1:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"'{text}' is not a score in percent, such as 70")
