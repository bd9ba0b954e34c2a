"""Watch and cancel jobs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import streamlit as st
from streamlit.errors import StreamlitDuplicateElementKey

from bandwise import BandwiseError, Job, Priority, RepairRequest, Request, Setting, Workspace
from pages.widgets.text import CONTROLS, plain, shown_errors

SHOWN_JOBS = 4
COLOURS: dict[str, Literal["gray", "blue", "green", "red"]] = {
    "queued": "gray",
    "running": "blue",
    "done": "green",
    "cancelled": "gray",
    "failed": "red",
    "died": "red",
}


@st.fragment(run_every=1)
def job_panel(workspace: Workspace, kind: type[Request]) -> None:
    """List the active jobs of one kind, and the last few that ended."""
    listed = [job for job in workspace.jobs() if isinstance(job.request, kind)]
    # An attempt that was carried on has nothing more to say.
    listed = [job for place, job in enumerate(listed) if not (job.failure and _is_repeated(job, listed[:place]))]
    active = [job for job in listed if job.is_active]
    if not listed:
        st.caption("No jobs yet. They run in the background, and go on if you close this tab.")
    for job in [*reversed(active), *[job for job in listed if not job.is_active][:SHOWN_JOBS]]:
        with st.container(border=True), shown_errors():
            _job(workspace, job)
    # The rest of the page shows what finished jobs have made.
    ended = {job.id for job in listed if not job.is_active}
    key = f"ended_{kind.__name__}"
    known = st.session_state.get(key, ended)
    st.session_state[key] = ended
    if ended - known:
        st.rerun()


def wait_for_results(workspace: Workspace, find_job: Callable[[], Job | None]) -> None:
    """Show a job's progress, and rerun the page when a result arrives or the job ends."""
    seen = workspace.version

    @st.fragment(run_every=0.5)
    def watch() -> None:
        if not (job := find_job()) or workspace.version != seen:
            st.rerun()
        st.progress(job.status.share, "Waiting for its turn" if job.state == "queued" else f"Training: {job.status}")

    watch()


def job_for(workspace: Workspace, request: Request, button: str, at_once: bool = False) -> None:
    """Offer to start a request, or show its progress until it ends. `at_once` starts it unasked, once."""
    job = workspace.job_for(request)
    if job and job.failure:
        show_error(job.failure)
    if not (job and job.is_active):
        if (at_once and not job) or st.button(button, type="primary"):
            workspace.submit(request, Priority.AWAITED)
            st.rerun()
        return

    @st.fragment(run_every=0.5)
    def watch() -> None:
        if not ((now := workspace.job_for(request)) and now.is_active):
            st.rerun()
        st.progress(now.status.share, "Waiting for its turn" if now.state == "queued" else f"Working: {now.status}")
        st.button("Cancel", key=f"cancel-{now.id}", on_click=workspace.cancel, args=(now.id,))

    watch()


def show_error(message: object) -> None:
    """Show an error, and under the first one on a page that tells of damage, the button that repairs it."""
    st.error(plain(message), icon=":material/error:")
    if Setting("repair") in BandwiseError(str(message)).settings:
        with suppress(StreamlitDuplicateElementKey), st.container(key="repair"):
            _offer_repair(Workspace())


def _offer_repair(workspace: Workspace) -> None:
    request = RepairRequest()
    if (job := workspace.job_for(request)) and job.state == "done":
        st.caption(plain(f"The last repair: {job.message}"))
    job_for(workspace, request, CONTROLS["repair"])


def _is_repeated(job: Job, later: list[Job]) -> bool:
    return any(each.request == job.request for each in later)


def _job(workspace: Workspace, job: Job) -> None:
    request = job.request
    with st.container(horizontal=True, vertical_alignment="center"):
        st.badge(job.state, color=COLOURS[job.state])
        st.markdown(plain(request), width="stretch")
        if job.is_active:
            st.button("Cancel", key=f"cancel-{job.id}", on_click=workspace.cancel, args=(job.id,))
        elif job.state != "done" and st.button("Carry on", key=f"resume-{job.id}", help="Finished work is not redone."):
            workspace.submit(request, job.priority)
    if job.state == "running":
        st.progress(job.status.share, str(job.status))
    elif job.failure:
        show_error(job.failure)
    elif job.state != "queued":
        st.caption(plain(job.message or replace(job.status, seconds_left=None)))
