"""Name and colour the classes of a draft or of a saved dataset."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from bandwise import BandwiseError, Dataset
from pages.widgets import controls
from pages.widgets.text import plain, shown_errors

# More classes than this scroll.
SHOWN_CLASSES = 7
LIST_HEIGHT = 380
LABEL_WIDTH = 110

Classes = dict[str, tuple[str, str]]
"""Each class's name and colour, by its id."""


def of_draft(draft: Dataset, key: str) -> Dataset:
    """Return a draft with the names and colours that are entered, which the address holds under `key`."""

    def field(label: str, class_id: str, kind: str, usual: str, **more: Any) -> str:
        entered = controls.text(label, f"{key}_{class_id}_{kind}", usual, **more).strip()
        return "" if entered == usual else entered

    return draft.with_classes(_rows(draft, field))


def of_saved(dataset: Dataset) -> None:
    """Offer a dataset's names and colours, and store each change at once."""

    def field(label: str, class_id: str, kind: str, usual: str, widget: Callable[..., str], **more: Any) -> str:
        own = f"class-{dataset.key}-{class_id}-{kind}"

        def store() -> None:
            # Read again, since two fields may change before the page is drawn.
            now = dataset.workspace.dataset(dataset.name)
            classes, entered = _classes(now), st.session_state[own].strip()
            name, colour = classes[class_id]
            now.with_classes(classes | {class_id: (entered, colour) if kind == "name" else (name, entered)})

        st.session_state[own] = usual
        is_fixed = kind == "name" and bool(dataset.samples)
        return widget(label, key=own, on_change=_keeping_refusal, args=(store,), disabled=is_fixed, **more)

    _rows(dataset, field)
    with shown_errors():
        if refusal := st.session_state.pop("class-refusal", None):
            raise refusal


def _keeping_refusal(change: Callable[[], None]) -> None:
    """Make a change in a callback, whose error would otherwise be shown at the top of the page."""
    try:
        change()
    except BandwiseError as error:
        st.session_state["class-refusal"] = error


def _classes(dataset: Dataset) -> Classes:
    legend = dataset.legend
    colours = (f"#{bytes(colour).hex()}" for colour in legend.colours)
    return dict(zip(legend.ids, zip(legend.names, colours, strict=True), strict=True))


def _rows(dataset: Dataset, field: Callable[..., str]) -> Classes:
    """Lay out a colour and a name for each class, and return what `field` gives for them."""
    legend, entered = dataset.legend, Classes()
    positive = ", ".join(map(legend.name, legend.positive))
    with st.container(height=LIST_HEIGHT if legend.count > SHOWN_CLASSES else "content", gap="xsmall"):
        for class_id, (name, colour) in _classes(dataset).items():
            label = (
                {"negative": "The rest", "positive": f"Label {positive}"}[class_id] if positive else f"Label {class_id}"
            )
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                st.caption(plain(label), width=LABEL_WIDTH)
                hidden = {"label_visibility": "collapsed"}
                of = plain(label[0].lower() + label[1:])
                name = field(f"Name of {of}", class_id, "name", name, widget=st.text_input, **hidden)
                colour = field(f"Colour of {of}", class_id, "colour", colour, widget=st.color_picker, **hidden)
            entered[class_id] = name, colour
    return entered
