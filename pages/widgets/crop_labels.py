"""Sort the labels of a crop study's samples into crops, other crops and land that is not cropland."""

import streamlit as st

from bandwise import Sorting, counted
from pages.widgets import address, controls
from pages.widgets.text import CONTROLS, plain

KEY = "crop_sort"
MOST_LABELS = 500
MEANINGS = {
    "crops": "Each is a class of the map.",
    "other_crops": "Together they are one more class of cropland.",
    "non_cropland": "Forest, water, buildings and the like.",
    "cropland": "It could bear any crop, so it only trains the cropland mask.",
    "ignore": "Their samples are left out.",
}


def sort(labels: list[str]) -> Sorting | None:
    """Ask what kind each label is, and return the sorting once it has a crop and every label."""
    if len(labels) > MOST_LABELS:
        st.info(
            plain(f"There are {len(labels):,} labels, which look like ids or measures. Choose another `label_field`.")
        )
        return None
    st.markdown(f"**Sort the {counted(len(labels), 'label')}.** To move a label, choose it in another list.")
    chosen = {"crops": _of_kind("crops", labels)}
    for pair in (("other_crops", "non_cropland"), ("cropland", "ignore")):
        for column, kind in zip(st.columns(2, gap="medium"), pair, strict=True):
            with column:
                chosen[kind] = _of_kind(kind, labels)
    # Only the crops' order means anything, and the same study must not get a second dataset for another order.
    sorting = Sorting(**{kind: tuple(own if kind == "crops" else sorted(own)) for kind, own in chosen.items()})
    if not sorting.crops:
        st.info(plain(f"Under `crops`, choose the labels to map. The samples have: {'; '.join(labels)}."))
        return None
    if sorting.unsorted(labels):
        _offer_rest(sorting, labels)
        return None
    return sorting


def _of_kind(kind: str, labels: list[str]) -> list[str]:
    def moved(now: list[str]) -> dict[str, address.Value]:
        others = (f"{KEY}_{other}" for other in MEANINGS if other != kind)
        return {key: [each for each in address.get_all(key) or () if each not in now] or None for key in others}

    empty = "Choose those to map" if kind == "crops" else "None"
    return controls.choose_many(
        CONTROLS[kind],
        labels,
        f"{KEY}_{kind}",
        changes=moved,
        help=MEANINGS[kind],
        placeholder=empty,
        wrap=True,
        select_all=False,
    )


def _offer_rest(sorting: Sorting, labels: list[str]) -> None:
    """Show how the labels that are left would be sorted by their names, and offer to do that."""
    whole, rest = sorting.with_rest(labels), sorting.unsorted(labels)
    kinds = [f"**{CONTROLS[kind]}:** {plain('; '.join(own))}" for kind, own in vars(whole.among(rest)).items() if own]
    st.info("\n\n".join([f"Sort the {counted(len(rest), 'other label')} above, or as their names suggest:", *kinds]))
    held = {f"{KEY}_{kind}": own or None for kind, own in vars(whole).items()}
    st.button("Sort them this way", type="primary", on_click=address.change, kwargs=held)
