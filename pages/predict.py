"""The Predict page: map scenes with a run, look at a map, and score it."""

import streamlit as st

from pages.widgets import address, controls, selection
from pages.widgets.prediction_form import prediction_form
from pages.widgets.prediction_list import MAP, NEW, OF_MAP, follow_job, maps_of, usual_map
from pages.widgets.run_picker import pick_run, trained_run

with st.sidebar:
    dataset = selection.choose_dataset()
    maps = maps_of(dataset)
    job = follow_job(dataset, maps)
    titles = {**{each.preview.id: each.title for each in maps}, NEW: "A new map"}
    if address.get(MAP) is None:
        address.amend(predict_view=None)
    usual = NEW if job else usual_map(maps)
    if maps or address.get(MAP) not in (None, NEW):
        controls.choose("Map", titles, MAP, titles.__getitem__, default=usual, pinned=True, clears=OF_MAP)
    else:
        address.amend(**{MAP: NEW})
    shown = next((each for each in maps if each.preview.id == address.get(MAP)), None)
    picked = None if shown else pick_run(dataset)

if shown:
    # Here, so that the form does not wait for folium.
    from pages.widgets.prediction_view import prediction_view

    prediction_view(shown)
elif picked:
    st.subheader("Make a map", anchor=False)
    prediction_form(trained_run(picked), maps, job)
