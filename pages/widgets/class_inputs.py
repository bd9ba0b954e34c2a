"""Name and colour the classes of a draft or of a saved dataset."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from bandwise import BandwiseError, Dataset
from pages.widgets import controls
from pages.widgets.job_panel import show_error
from pages.widgets.text import plain

# More classes than this scroll.
SHOWN_CLASSES = 7
LIST_HEIGHT = 380
LABEL_WIDTH = 110


def of_draft(draft: Dataset, key: str) -> Dataset:
    """Return a draft with the names and colours that are entered, which the address holds under `key`."""

    def field(label: str, class_id: str, kind: str, usual: str, **more: Any) -> str | None:
        entered = controls.text(label, f"{key}_{class_id}_{kind}", usual, **more)
        return None if entered == usual else entered

    return draft.with_classes(_rows(draft, field))


def of_saved(dataset: Dataset) -> None:
    """Offer a dataset's names and colours, and store each change at once."""

    def field(label: str, class_id: str, kind: str, usual: str, widget: Callable[..., str], **more: Any) -> str:
        own = f"class-{dataset.key}-{class_id}-{kind}"

        def store() -> None:
            entered = st.session_state[own]
            try:
                dataset.with_classes({class_id: (entered, None) if kind == "name" else (None, entered)})
            except BandwiseError as error:
                st.session_state["class-refusal"] = error

        st.session_state[own] = usual
        return widget(label, key=own, on_change=store, disabled=kind == "name" and bool(dataset.samples), **more)

    _rows(dataset, field)
    if refusal := st.session_state.pop("class-refusal", None):
        show_error(refusal)


def _rows(dataset: Dataset, field: Callable[..., Any]) -> dict[str, tuple[str, str]]:
    """Lay out a name and a colour for each class, and return what `field` gives for them, by the class's id."""
    legend, entered, hidden = dataset.legend, {}, {"label_visibility": "collapsed"}
    labels = [f"label {each}" for each in legend.ids]
    if legend.positive:
        labels = ["the rest", f"label {', '.join(map(legend.name, legend.positive))}"]
    with st.container(height=LIST_HEIGHT if legend.count > SHOWN_CLASSES else "content", gap="xsmall"):
        for class_id, label, name, rgb in zip(legend.ids, labels, legend.names, legend.colours, strict=True):
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                st.caption(
                    plain(label.removeprefix("label ") if legend.texts else label[0].upper() + label[1:]),
                    width=LABEL_WIDTH,
                )
                of, colour = plain(label), f"#{bytes(rgb).hex()}"
                entered[class_id] = (
                    field(f"Name of {of}", class_id, "name", name, widget=st.text_input, **hidden),
                    field(f"Colour of {of}", class_id, "colour", colour, widget=st.color_picker, **hidden),
                )
    return entered
