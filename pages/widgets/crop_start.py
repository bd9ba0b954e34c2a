"""The Crops page before there is a study: offer one, start it, wait for it, and then select its dataset."""

import streamlit as st

from bandwise import CropRequest, CropStudy, Job, Priority
from pages.widgets import address, crop_form, crop_links, selection
from pages.widgets.job_panel import job_for, show_error
from pages.widgets.text import plain, shown_errors

PURPOSE = "Find the cropland and name its crops, from labelled samples and a season of imagery."
DEMO_HELP = "Draws a small made-up season with samples, and maps it. That takes under a minute."


def started_job() -> Job | None:
    """Return the job that was started from the form. Once that is done, its study is selected in its place."""
    workspace, job_id = selection.current().workspace, address.get("crop_job")
    job = next((each for each in workspace.jobs() if each.id == job_id and each.crops), None) if job_id else None
    if job and job.state != "done":
        return job
    dataset = next((each for each in workspace.datasets() if job and each.key == job.dataset_key), None)
    if job and job.crops and dataset:
        address.amend(**crop_form.emptied(), **crop_links.of_result(job.crops, dataset))
        selection.resolve(workspace)
    elif job_id:
        address.drop_unknown("crop_job", "Job")
    return None


def wait_for(job: Job) -> None:
    """Show how far a new study has got."""
    assert job.crops
    study = job.crops.study
    st.subheader(plain(f"Crops from {study.name}" + (" (synthetic)" if study.synthetic else "")), anchor=False)
    st.markdown(plain(f"Crops: {'; '.join(study.crops)}. The study opens here when it is done."))
    job_for(selection.current().workspace, job.crops, "Carry on")
    st.caption("It goes on if you leave this page or close the tab.")


def offer(ended: Job | None) -> None:
    """Offer the studies that there are, the synthetic season, and the form. `ended` is an attempt that stopped."""
    st.subheader("New crop study", anchor=False)
    _alternatives()
    if ended and ended.failure and not ended.dismissed:
        show_error(f"The last attempt failed. {ended.failure}")
    elif ended and not ended.failure:
        st.info("The study was cancelled. What it had finished is not done again.")
    if not (crops := crop_form.ask()):
        return
    request = CropRequest(task="map" if crops.study.series else "assess", study=crops.study)
    is_done = crops.is_done(request)
    st.markdown(plain(_outlook(crops, is_done)))
    label = "Open the study" if is_done else "Make the map" if crops.study.series else "Assess"
    if st.button(label, type="primary"):
        _start(request)


def _alternatives() -> None:
    workspace, selected = selection.current().workspace, selection.current().dataset
    is_images = selected and not selected.samples
    why = f" The selected dataset, {selected.name}, is not a crop study." if selected and is_images else ""
    st.markdown(plain(PURPOSE + why))
    studies = [each for each in workspace.datasets() if each.samples]
    with st.container(horizontal=True):
        for each in studies:
            label = f"Back to {each.name}" if selected and each.key == selected.key else f"Open {each.name}"
            changes = selection.of_dataset(each) | crop_links.CLOSED_FORM
            st.button(plain(label), f"open-study-{each.key}", on_click=address.change, kwargs=changes)
        wants_demo = st.button("Try a synthetic season", icon=":material/science:", help=DEMO_HELP)
    if wants_demo:
        with shown_errors(), st.spinner("Drawing a synthetic season"):
            _start(CropStudy.demo_request(workspace))


def _outlook(crops: CropStudy, is_done: bool) -> str:
    """Say what the button will do, and which dataset comes of it."""
    name = f"“{crops.dataset_name}”"
    if is_done:
        return f"This study has been made already, as the dataset {name}."
    work = "is scored on held-out samples" + (", and then maps the time series" if crops.study.series else "")
    if crops.stored_dataset:
        return f"The classifier {work}. It joins the dataset {name}, which has these samples, labels and folds."
    if crops.dataset_name in crops.workspace.dataset_names():
        return f"The classifier {work}. The files have changed, so the dataset {name} is made again from them."
    return f"The classifier {work}. The samples are saved as the dataset {name}, which is then the selected one."


def _start(request: CropRequest) -> None:
    workspace = selection.current().workspace
    crops = CropStudy(workspace, request.study)
    if crops.is_done(request) and (dataset := crops.stored_dataset):
        address.change(**crop_form.emptied(), **crop_links.of_result(request, dataset))
    else:
        job = crops.active_job(request.task) or workspace.submit(request, Priority.AWAITED)
        address.change(crop_new="true", crop_job=job.id)
    st.rerun()
