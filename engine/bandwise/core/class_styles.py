"""The names and colours that users give to classes. They change how results read, and never a result."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from bandwise.core.colours import css
from bandwise.core.legend import LabelReading, Legend, text_key
from bandwise.errors import InputError

LONGEST_NAME = 100
FORM = "Write `classes` as in 10=building,30=road, or with a colour as in 10=building:#d55e00."

Given = str | tuple[str | None, str | None]
Classes = str | Sequence[str] | Mapping[int, Given] | Mapping[str, Given]
"""Names and colours by class: text such as "10=building:#d55e00,30=road", or a mapping such as {30: "road"}.

A mapping's value may also be a pair of a name and a colour, in which None changes nothing and "" is the default.
"""


class ClassStyle(NamedTuple):
    """A name and a colour for the class that `key` stands for. None changes nothing, and empty is the default."""

    key: str
    name: str | None = None
    colour: str | None = None


def parse(given: object) -> list[ClassStyle]:
    """Read `Classes`, or styles that have been read before."""
    if isinstance(given, Mapping):
        return [_style(str(key), value) for key, value in given.items()]
    styles = []
    for each in given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, list | tuple) and len(each) == len(ClassStyle._fields):
            styles.append(ClassStyle(*each))
            continue
        for entry in _entries(str(each)):
            key, _, value = entry.partition("=")
            if not key.strip() or not value.strip():
                raise InputError(f"'{entry}' does not give a class a name. {FORM}")
            styles.append(_style(key, value))
    return styles


def resolved(legend: Legend, styles: Iterable[ClassStyle], values: Collection[int] = ()) -> list[ClassStyle]:
    """Key styles by the ids of the legend's classes. `values` are all that the labels hold, if that is known.

    The names of several positive values are joined. Another value names the rest only if the rest is that one value.
    """
    by_class, seen = defaultdict[int, list[ClassStyle]](list), set[str]()
    others = dict[int, ClassStyle]()
    for style in styles:
        if (key := text_key(style.key)) in seen:
            raise InputError(f"`classes` gives '{style.key}' twice. Give each class once.")
        seen.add(key)
        value = _value(legend, style.key, values)
        if key in (ids := list(map(text_key, legend.ids))):
            by_class[ids.index(key)].append(style)
        elif value is None:
            by_class[legend.index(style.key)].append(style)
        elif value in legend.positive or value in legend.classes:
            by_class[1 if legend.positive else legend.classes.index(value)].append(style)
        elif value not in legend.ignore:
            others[value] = style
    if len(others) == 1 and set(values) <= {*others, *legend.positive, *legend.ignore}:
        by_class.setdefault(0, list(others.values()))
    return [_joined(legend.ids[place], found) for place, found in by_class.items()]


def applied(legend: Legend, styles: Iterable[ClassStyle]) -> Legend:
    """Return the legend with styles that are keyed by its ids. What equals a default is not stored."""
    names = list(legend.class_names or [""] * legend.count)
    colours = list(legend.class_colours or [""] * legend.count)
    usual = legend.model_copy(update={"class_colours": ()}).colours
    for key, name, colour in styles:
        place = legend.ids.index(key)
        if name is not None:
            names[place] = "" if name == key else name
        if colour is not None:
            colours[place] = "" if colour == css(usual[place]) else colour
    stored = {"class_names": names, "class_colours": colours}
    changed = legend.model_copy(update={field: tuple(each) if any(each) else () for field, each in stored.items()})
    counts = Counter(map(text_key, changed.names))
    if twice := next((name for name in names if name and counts[text_key(name)] > 1), None):
        raise InputError(f"Two classes would be named '{twice}'. Give each a name of its own.")
    return changed


def offered(legend: Legend, styles: Sequence[ClassStyle]) -> Legend:
    """Apply styles that the user did not ask for just now, without their names if two classes would share one."""
    with suppress(InputError):
        return applied(legend, styles)
    return applied(legend, [style._replace(name=None) for style in styles])


def carried(former: Legend, legend: Legend, names: bool = True, asked: Sequence[ClassStyle] = ()) -> Legend:
    """Give a legend the colours, and the `names`, that the same classes have in another, unless `asked` for others."""
    positive = [{text_key(each.name(value)) for value in each.positive} for each in (former, legend)]
    if positive[0] != positive[1]:
        return legend
    ids, unset = {text_key(each): each for each in legend.ids}, [""] * former.count
    held = zip(former.ids, former.class_names or unset, former.class_colours or unset, strict=True)
    styles = [
        ClassStyle(ids[text_key(key)], name if name and names else None, colour or None)
        for key, name, colour in held
        if text_key(key) in ids
    ]
    return offered(legend, [*styles, *asked])


def of_values(legend: Legend) -> list[ClassStyle]:
    """Return the name of each label value that is a class by itself."""
    if not legend.positive:
        return list(map(ClassStyle, legend.ids, legend.names))
    return [ClassStyle(legend.name(legend.positive[0]), legend.names[1])] if len(legend.positive) == 1 else []


def by_label(given: Iterable[int | str], styles: Iterable[ClassStyle], reading: LabelReading) -> list[int | str]:
    """Put label values in place of the names that styles give them, so that `positive` can be a name."""
    keys = {text_key(style.name): style.key for style in styles if style.name and style.key != "positive"}

    def labels(text: str) -> list[str]:
        with suppress(InputError):
            reading.values([text])
            return [text]
        return [keys.get(text_key(part), part) for part in ([text] if text_key(text) in keys else text.split(","))]

    return [label for each in given for label in ([each] if isinstance(each, int) else labels(each))]


def _entries(text: str) -> list[str]:
    """Split text at its commas, but for those that a space follows within a label or a name."""
    entries: list[str] = []
    for part in text.split(","):
        if entries and part.startswith(" ") and not ("=" in part and "=" in entries[-1]):
            entries[-1] += f",{part}"
        elif part.strip():
            entries.append(part)
    return entries


def _style(key: str, value: object) -> ClassStyle:
    name: str | None
    colour: str | None
    if isinstance(value, list | tuple) and len(value) == 2:
        name, colour = (None if each is None else str(each).strip() for each in value)
    elif not isinstance(value, str | int):
        raise InputError(f"{value!r} is neither a name nor a pair of a name and a colour. {FORM}")
    elif both := re.fullmatch(r"(?:(.*):)?\s*(#\w*)", str(value).strip(), re.DOTALL):
        name, colour = (both[1] or "").strip() or None, both[2]
    else:
        name, colour = str(value).strip(), None
    if colour and not re.fullmatch("#[0-9a-fA-F]{6}", colour):
        raise InputError(f"'{colour}' is not a colour. Give # and six hexadecimal digits, as in #d55e00.")
    name = name and " ".join(name.split())
    if name and (len(name) > LONGEST_NAME or not name.isprintable()):
        raise InputError(f"{name!r} cannot name a class. Use up to {LONGEST_NAME} printable characters.")
    return ClassStyle(key.strip(), name, colour and colour.lower())


def _value(legend: Legend, key: str, values: Collection[int]) -> int | None:
    """Return the label value that a key is, if the labels can hold it."""
    with suppress(InputError, ValueError):
        (value,) = legend.values([key])
        if value in (*values, *legend.classes, *legend.positive, *legend.ignore) or (legend.positive and not values):
            return value
    if text_key(key) in map(text_key, (*legend.ids, *legend.names)):
        return None
    held = map(legend.name, sorted(values)) if values else legend.ids
    raise InputError(f"`classes` names '{key}', which is not in the labels. Choose from {', '.join(held)}.")


def _joined(key: str, styles: Sequence[ClassStyle]) -> ClassStyle:
    names = dict.fromkeys(style.name for style in styles if style.name is not None)
    colour = next((style.colour for style in styles if style.colour is not None), None)
    return ClassStyle(key, " + ".join(names) if names else None, colour)
