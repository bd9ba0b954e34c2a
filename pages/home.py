"""The Home page."""

import streamlit as st

st.subheader("Bandwise", anchor=False)
