"""The Plan page's sensors: their standing, their checks, and the user's own entries."""

import streamlit as st

from bandwise.analysis.errors import pictures
from bandwise.analysis.errors.inspection import Inspected
from bandwise.analysis.planning import charts, wording
from bandwise.analysis.planning.choices import FINER, UNMATCHED, Choice
from bandwise.analysis.planning.plan import Plan
from bandwise.analysis.views import first_test_view
from bandwise.experiments import jobs
from bandwise.store import sensors as catalogue_files
from pages.widgets.charts import show
from pages.widgets.choices import choose
from pages.widgets.job_panel import wait_for_results
from pages.widgets.plan_panels import table
from pages.widgets.scene_map import Layer, scene_map
from pages.widgets.text import plain

TERMS = {"price_per_km2": "Price per km²", "minimum_km2": "Minimum order, km²"}


def sensors(plan: Plan) -> None:
    if not plan.choices:
        st.info("Enter the dataset's pixel size in the sidebar.")
        return
    if placed := [row for row, choice in zip(wording.sensor_rows(plan), plan.choices, strict=True) if choice.outlook]:
        table(placed)
    for standing in (FINER, UNMATCHED):
        if names := [choice.sensor.name for choice in plan.choices if choice.standing == standing]:
            st.caption(plain(f"{standing.capitalize()}: {'; '.join(names)}."))
    if checkable := [choice.sensor.name for choice in plan.choices if choice.request]:
        _check(plan, plan.choice(choose("Sensor to check", checkable, "sensor", width=400)))
    elif plan.evidence.sweep["source"] != "local":
        st.caption("Checking a sensor needs the imagery. Add your own on the Data page, and sweep it.")
    if plan.has_prices:
        show(charts.cost_chart(plan), 320)


def catalogue(plan: Plan) -> None:
    known = {sensor.name: sensor for sensor in catalogue_files.load(plan.workspace)}
    priced, added = st.columns(2, gap="large")
    with priced:
        sensor = known[choose("Your terms for", list(known), "priced")]
        with st.form(f"terms-{sensor.name}", border=False):
            terms: dict = {
                key: st.number_input(label, 0.0, value=getattr(sensor, key) or None, format="%g")
                for key, label in TERMS.items()
            }
            terms["acquisitions"] = st.number_input("Acquisitions per season", 1, value=sensor.acquisitions)
            if st.form_submit_button("Save terms"):
                catalogue_files.update(plan.workspace, sensor.name, terms)
                st.rerun()
        st.caption(plain(f"Source of its figures: {sensor.source}"))
    with added, st.form("own", border=False):
        name = st.text_input("Name of your own sensor").strip()
        bands = st.text_input(
            "Its bands", placeholder="490, 560, 665, 842", help="Centre wavelengths in nm, or band names."
        )
        pixel_m = st.number_input("Its pixel size, m", 0.001, value=None, format="%g")
        revisit = st.number_input("Its revisit, days", 0.01, value=None, format="%g")
        if st.form_submit_button("Add sensor"):
            catalogue_files.add(plan.workspace, name, bands, pixel_m, revisit)
            st.rerun()
    st.caption(
        plain(f"These, and blur, noise and bit depth, can be edited in {catalogue_files.path_of(plan.workspace)}")
    )


def _check(plan: Plan, choice: Choice) -> None:
    request, workspace = plan.check_of(choice.sensor.name), plan.workspace
    st.markdown(plain(wording.check_remark(plan, choice)))
    if (job := jobs.latest(workspace, request)) and job.is_active:
        wait_for_results(
            workspace, lambda: last if (last := jobs.latest(workspace, request)) and last.is_active else None
        )
    elif not (choice.check and choice.check.finished):
        if job and job.message:
            st.error(plain(job.message))
        if st.button(
            "Check this sensor", type="primary", help="Simulates its optics and trains until validation levels off."
        ):
            jobs.submit(workspace, request, jobs.Niceness.AWAITED)
            st.rerun()
    elif choice.check:
        inspected = Inspected.of(workspace, choice.check.run["run_id"])
        view = first_test_view(inspected.ground.dataset)
        layers = [
            Layer("imagery", view.imagery(inspected.configuration), ("checked imagery", inspected.folder), muted=True),
            Layer("errors", pictures.errors(inspected, view), ("checked errors", inspected.folder), 0.85),
        ]
        scene_map(view.frame, layers, {"test": view.held_out()["test"]})
