"""Look at, rename and delete saved datasets."""

import streamlit as st

from bandwise.store import datasets
from bandwise.store.workspace import Workspace
from bandwise.store import housekeeping
from bandwise.workflows.choose_sweep import all_sweeps
from pages.widgets.choices import choose_shared, synthetic_badge
from pages.widgets.dataset_map import dataset_map
from pages.widgets.text import plain, shown_errors


def dataset_panel(workspace: Workspace) -> None:
    if not (names := datasets.names(workspace)):
        st.info("There is no dataset yet. Add one in the first tab.")
        return
    panel, preview = st.columns([2, 3], gap="large")
    with panel:
        name = choose_shared("Dataset", names, "dataset")
        with st.container(horizontal=True):
            if st.button("Rename"):
                _rename(workspace, name)
            if st.button("Delete"):
                _delete(workspace, name)
        st.caption(plain(f"Its split and classes can be edited in {datasets.path_of(workspace, name)}"))
        dataset = datasets.load(workspace, name)
        if dataset.synthetic:
            synthetic_badge()
        st.markdown(plain(dataset.summary))
        dataset.check_files()
    with preview:
        dataset_map(dataset)


@st.dialog("Rename the dataset")
def _rename(workspace: Workspace, name: str) -> None:
    new = st.text_input("New name", name).strip()
    st.caption("Its sweeps and weights follow it.")
    if st.button("Rename it", type="primary"):
        with shown_errors():
            housekeeping.rename(workspace, name, new)
            st.rerun()


@st.dialog("Delete the dataset?")
def _delete(workspace: Workspace, name: str) -> None:
    runs = sum(
        sweep["runs"] for sweep in all_sweeps(workspace) if (sweep["source"], sweep["dataset"]) == ("local", name)
    )
    st.write(plain(f"This deletes {name}, its {runs} runs and any files uploaded for it, and cannot be undone."))
    st.caption("Images and labels that are used where they lie are not touched.")
    if st.button("Delete it", type="primary"):
        with shown_errors():
            housekeeping.delete(workspace, name)
            st.rerun()
