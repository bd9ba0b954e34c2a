"""Look at, rename and delete saved datasets."""

import streamlit as st

from bandwise import Workspace, counted
from pages.widgets import navigation
from pages.widgets.choices import choose_shared, synthetic_badge
from pages.widgets.dataset_map import dataset_map
from pages.widgets.text import plain, shown_errors


def dataset_panel(workspace: Workspace) -> None:
    """Show a dataset of scenes or of samples, with buttons to rename and to delete it."""
    if not (names := workspace.dataset_names()):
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
        st.caption(plain(f"Its split and classes can be edited in {workspace.dataset_path(name)}"))
        dataset = workspace.dataset(name)
        if dataset.synthetic:
            synthetic_badge()
        st.markdown(plain(dataset.summary))
        for note in dataset.notes:
            st.caption(plain(note))
        dataset.check_files()
    with preview:
        dataset_map(dataset)


@st.dialog("Rename the dataset")
def _rename(workspace: Workspace, name: str) -> None:
    new = st.text_input("New name", name).strip()
    st.caption("Its sweeps and weights follow it.")
    if st.button("Rename it", type="primary"):
        with shown_errors():
            workspace.rename(name, new)
            navigation.switch("dataset", new)
            st.rerun()


@st.dialog("Delete the dataset?")
def _delete(workspace: Workspace, name: str) -> None:
    # Not through the dataset, whose file may be unreadable.
    runs = sum(sweep.n_runs for sweep in workspace.sweeps() if sweep.belongs_to(name))
    deleted = f"{name}, its {counted(runs, 'run')} and any files uploaded for it"
    st.write(plain(f"This deletes {deleted}, and cannot be undone."))
    st.caption("Images and labels that are used where they lie are not touched.")
    if st.button("Delete it", type="primary"):
        with shown_errors():
            workspace.delete(name)
            st.rerun()
