"""Patterns that list their files, as a shell's do: scenes/{north,south}.tif."""

import re
from collections.abc import Sequence

# A character in square brackets stands for itself, which is how a name holds a brace or a comma.
_CHARACTER = r"(?:\[[^]]+]|[^{},])"
_LIST = re.compile(rf"(?<!\[)\{{((?>{_CHARACTER})*(?:,(?>{_CHARACTER})*)+)}}")


def escape(text: str) -> str:
    """Write a path or a name as a pattern that means it alone."""
    return re.sub(r"[*?[{},]", r"[\g<0>]", text)


def unescape(pattern: str) -> str:
    """Return the text that was escaped."""
    return re.sub(r"\[([*?[{},])]", r"\1", pattern)


def listing(names: Sequence[str]) -> str:
    """Write two or more names as a pattern that means each of them."""
    return f"{{{','.join(map(escape, names))}}}"


def expand(pattern: str) -> list[str]:
    """Return a pattern for each entry of a pattern's lists. One that has no list comes back alone."""
    if not (found := _LIST.search(pattern)):
        return [pattern]
    entries, endings = re.findall(rf"({_CHARACTER}*),", f"{found[1]},"), expand(pattern[found.end() :])
    return [pattern[: found.start()] + entry + ending for entry in entries for ending in endings]
