"""Start a job where its result will stand, and show its progress there. The tray lists them all."""

from collections.abc import Callable
from contextlib import suppress

import streamlit as st
from streamlit.errors import StreamlitDuplicateElementKey

from bandwise import BandwiseError, Job, JobSummary, Priority, RepairRequest, Request, Setting, Workspace
from pages.widgets.text import CONTROLS, plain


def progress_bar(summary: JobSummary) -> None:
    """Show how far a job has got and the time that is left, or what it waits for."""
    words = summary.progress
    st.progress(summary.job.status.share, plain(words[:1].upper() + words[1:]))


def wait_for_results(workspace: Workspace, find_job: Callable[[], Job | None]) -> None:
    """Show a job's progress, and rerun the page when a result arrives or the job ends."""
    seen = workspace.version

    @st.fragment(run_every=0.5)
    def watch() -> None:
        if not (job := find_job()) or workspace.version != seen:
            st.rerun()
        progress_bar(JobSummary.of(workspace, job))

    watch()


def job_for(workspace: Workspace, request: Request, button: str, at_once: bool = False) -> None:
    """Offer to start a request, or show its progress until it ends. `at_once` starts it unasked, once."""
    job = workspace.job_for(request)
    if job and job.failure and not job.dismissed:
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
        progress_bar(JobSummary.of(workspace, now))
        st.button("Cancel", key=f"cancel-{now.id}", on_click=workspace.cancel, args=(now.id,))

    watch()


def show_error(message: object, place: str = "page") -> None:
    """Show an error, and under the first one in a `place` that tells of damage, the button that repairs it."""
    st.error(plain(message), icon=":material/error:")
    if Setting("repair") in BandwiseError(str(message)).settings:
        with suppress(StreamlitDuplicateElementKey), st.container(key=f"repair-in-{place}"):
            _offer_repair(Workspace(), place)


def _offer_repair(workspace: Workspace, place: str) -> None:
    request = RepairRequest()
    job = workspace.job_for(request)
    if place == "page":
        if job and job.state == "done":
            st.caption(plain(f"The last repair: {job.message}"))
        job_for(workspace, request, CONTROLS["repair"])
    elif st.button(CONTROLS["repair"], key=f"repair-from-{place}"):
        workspace.submit(request, Priority.AWAITED)
        st.rerun()
