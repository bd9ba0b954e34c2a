"""Parse the dates in names, and those that the user gives."""

import re
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

from bandwise.errors import InputError

DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_./]?)(\d\d)\2(\d\d)(?:T\d{6})?(?!\d)")
HOW_TO_GIVE = "Give them with `dates`, as a list or as the first and the days between, as in 2019-02-06+30."


def date_in(text: str) -> date | None:
    """Return the first date in a text, written as 20210511 or 2021-05-11, or None."""
    for match in DATE.finditer(text):
        with suppress(ValueError):
            return date(int(match[1]), int(match[3]), int(match[4]))
    return None


def date_of(path: Path) -> date | None:
    """Return the date in a file's name, or else in that of one of the two folders above it, or None."""
    return next(filter(None, map(date_in, reversed(path.parts[-3:]))), None)


def given_dates(text: str, count: int, what: str) -> list[date]:
    """Parse `count` dates from a list, or from the first and the days between, as in 2019-02-06+30.

    `what` names the file that needs them in messages.
    """
    if not text.strip():
        raise InputError(f"{what} holds {count} steps in time but does not say their dates. {HOW_TO_GIVE}")
    first, _, step = text.partition("+")
    try:
        dates = [date.fromisoformat(part.strip()) for part in first.split(",")]
        if step:
            dates = [dates[0] + timedelta(max(int(step), 0) * number) for number in range(count)]
    except (ValueError, OverflowError) as error:
        raise InputError(f"'{text}' are not dates. {HOW_TO_GIVE}") from error
    if len(dates) != count:
        raise InputError(
            f"`dates` lists {len(dates)} dates, but {what} holds {count} steps in time. Give one for each."
        )
    return dates
