"""What the pages that draw conclusions from a sweep share: the order of sweeps, the score, the target and remarks."""

import streamlit as st

from bandwise import Sweep, Workspace
from pages.widgets import navigation
from pages.widgets.choices import choose_shared, reset_with, synthetic_badge
from pages.widgets.text import glossary, plain

TARGET_HELP = "The score that your map must reach. IoU is the overlap of prediction and truth over their union."


def shipped_first(workspace: Workspace) -> list[Sweep]:
    """List the preferred shipped sweep, then the real ones with the user's own first, then the synthetic ones."""
    sweeps = workspace.sweeps()
    opening = next((sweep for sweep in sweeps if sweep.source != "local"), None)
    return sorted(sweeps, key=lambda sweep: (sweep is not opening, sweep.synthetic))


def choose_score(sweep: Sweep) -> str:
    """Choose among the scores that can be fitted."""
    meanings = {name: score.meaning for name, score in sweep.fittable_scores().items()}
    return choose_shared("Score", list(meanings), "fit_score", help=glossary(meanings))


def choose_target(sweep: Sweep, score: str) -> float:
    """Ask for a target, which follows the user between pages for as long as the sweep and the score stay the same."""
    owner, typical = (sweep.id, score), sweep.measurements(score).typical
    reset_with(owner, target=typical)
    if navigation.is_due("target") and navigation.remembered("target_of") == owner:
        st.session_state["target"] = navigation.remembered("target")
    target = st.number_input(
        "Target, %", -100.0, 100.0, typical, 0.5, "%.1f", key="target", bind="query-params", help=TARGET_HELP
    )
    navigation.remember(target=target, target_of=owner)
    return target


def sweep_provenance(sweep: Sweep, convention: str | None = None) -> None:
    """Say where a sweep's scores come from, and what to beware of."""
    if sweep.synthetic:
        synthetic_badge()
    if sweep.outdated and sweep.fingerprint:
        st.warning("The dataset has changed since this sweep was run.")
    for remark in filter(None, [sweep.misread_remark, sweep.skill_remark]):
        st.warning(plain(remark))
    if audit := sweep.audit():
        st.info(plain(audit), icon=":material/fact_check:")
    sources_caption(sweep, convention)


def sources_caption(sweep: Sweep, convention: str | None = None) -> None:
    """Give the convention of a sweep's scores, with its note and its citation."""
    remarks = f"Scores: {convention or sweep.convention}.", sweep.note, sweep.citation
    st.caption(plain(" ".join(filter(None, remarks))))
