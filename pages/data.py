import streamlit as st

from engine.store.workspace import Workspace
from pages.widgets.add_form import add_form
from pages.widgets.dataset_panel import dataset_panel

workspace = Workspace.current()
adding, managing = st.tabs(["Add a dataset", "Your datasets"], key="data_tab", on_change="rerun", bind="query-params")
if managing.open:
    with managing:
        dataset_panel(workspace)
else:
    with adding:
        add_form(workspace)
