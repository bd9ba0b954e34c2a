"""Find dates in names and paths, and parse those that a user gives."""

import calendar
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

from bandwise.errors import InputError

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
PARTS = {
    "Y": r"(?P<year>19[7-9]\d|20[0-6]\d)",
    "M": r"(?P<month>\d\d)",
    "D": r"(?P<day>\d\d)",
    "J": r"(?P<doy>\d\d\d)",
    "N": r"(?<![a-z])(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])",
    "~": r"[-_./ ]",
    "H": r"(?:[t_]?\d{6}(?!\d)|t\d\d:\d\d:\d\dz?)?",
}
# Those that give a day come first.
FORMS = [
    re.compile(rf"(?<!\d){re.sub('[YMDJN~H]', lambda part: PARTS[part[0]], form)}(?!\d)", re.IGNORECASE)
    for form in (
        r"Y(?P<gap>~?)M(?P=gap)DH",
        r"Y~?M/D(?=/|$)",
        r"Y/MD(?=/|$)",
        r"Y[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)",
        r"Y~?N~?D",
        r"D~?N~?Y",
        r"D\.M\.Y",
        r"(?:(?<![a-z])(?:a|doy))?YJH",
        r"l[cote]\d{7}YJ",  # A Landsat scene's older name.
        r"Y~?doy~?(?P<doy>\d{1,3})",
        r"doy~?(?P<doy>\d{1,3})~Y",
        r"Y/J(?=/)",
        r"Y~?M",
        r"Y/(?P<month>\d)(?=/)",
        r"Y~?N",
        r"N~?Y",
    )
]
MID_MONTH = 15
NEAREST_PARTS = 3
HOW_TO_GIVE = "Give them with `dates`, as a list or as the first and the days between, as in 2019-02-06+30."


def date_in(text: str) -> date | None:
    """Return the first date in a text, such as 20210511, 2021-05-11 or 2021131, or None. A month is its 15th."""
    return next((day for day, _ in _dates(text)), None)


def without_dates(text: str) -> str:
    """Return a text with a space in place of each date."""
    while found := next(_dates(text), None):
        text = text.replace(found[1][0], " ")
    return text


def date_of(path: Path) -> date | None:
    """Return the date in a file's name, or else in the nearest folders that hold one, as in 2021/06/15, or None."""
    return next((day for day, _ in _nearest(path)), None)


def dates_of_files(paths: Sequence[Path], are_given: bool = False) -> dict[Path, date | None]:
    """Return the date of each file of a series.

    A folder that holds them all is often named after the day of the download. Its date counts only if it is near and
    no dates `are_given`.
    """
    found = {path: next(_nearest(path), (None, 0)) for path in paths}
    folders = {path.parents[depth - 2] if depth > 1 else None for path, (_, depth) in found.items()}
    is_shared = len(folders) == 1 and None not in folders and len({day for day, _ in found.values()}) == 1
    if is_shared and (are_given or min(depth for _, depth in found.values()) > NEAREST_PARTS):
        return dict.fromkeys(paths)
    return {path: day for path, (day, _) in found.items()}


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


def _nearest(path: Path) -> Iterator[tuple[date, int]]:
    """Yield the dates in ever more of a path's last parts, each with the part that it ends in, counted from the end."""
    parts = (*path.parts[:-1], path.stem)
    for count in range(1, len(parts) + 1):
        text = "/".join(parts[-count:])
        for day, match in _dates(text):
            yield day, text.count("/", match.end()) + 1


def _dates(text: str) -> Iterator[tuple[date, re.Match[str]]]:
    for form in FORMS if re.search(PARTS["Y"], text) else ():
        for match in form.finditer(text):
            with suppress(ValueError):
                yield _date(match.groupdict()), match


def _date(parts: dict[str, str]) -> date:
    year = int(parts["year"])
    if "doy" in parts:
        if not 1 <= int(parts["doy"]) <= 365 + calendar.isleap(year):
            raise ValueError(parts["doy"])
        return date(year, 1, 1) + timedelta(int(parts["doy"]) - 1)
    month = int(parts["month"]) if parts["month"].isdecimal() else MONTHS.index(parts["month"][:3].lower()) + 1
    return date(year, month, int(parts.get("day", MID_MONTH)))
