"""Show text that a user wrote, or an error, as text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from bandwise.errors import BandwiseError


def plain(text: object) -> str:
    """Escapes every character to which Markdown gives a meaning."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text))


def glossary(meanings: dict[str, str]) -> str:
    return "\n".join(f"- **{plain(word)}**: {plain(meaning)}" for word, meaning in meanings.items())


def figure(value: float | None, pattern: str = ".1f") -> str:
    return "–" if value is None or value != value else format(value, pattern)


@contextmanager
def shown_errors() -> Iterator[None]:
    try:
        yield
    except (BandwiseError, OSError) as error:
        st.error(plain(error), icon=":material/error:")
