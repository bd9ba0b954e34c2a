"""The Crops page: map cropland and crop types from a time series, and see how accurate that is."""

import streamlit as st

from pages.widgets import address, crop_start, crop_study, selection

job = crop_start.started_job()
if dataset := selection.current().dataset:
    with st.sidebar:
        selection.choose_dataset()
if job and job.is_active:
    crop_start.wait_for(job)
elif dataset and dataset.samples and not address.get("crop_new"):
    crop_study.show(dataset)
else:
    crop_start.offer(job)
