"""What the pages that draw conclusions from a sweep share: the score, the target and remarks."""

import streamlit as st

from bandwise import Sweep
from pages.widgets import controls
from pages.widgets.text import glossary, plain, synthetic_badge

TARGET_HELP = "The score that your map must reach. IoU is the overlap of prediction and truth over their union."


def choose_score(sweep: Sweep) -> str:
    """Choose among the scores that can be fitted."""
    meanings = {name: score.meaning for name, score in sweep.fittable_scores().items()}
    return controls.choose("Score", meanings, "score", clears=["target"], help=glossary(meanings))


def choose_target(sweep: Sweep, score: str) -> float:
    """Ask for the score to reach, by default a typical one of the sweep's."""
    typical = sweep.measurements(score).typical
    return controls.number(
        "Target, %", "target", typical, -100.0, 100.0, pinned=True, step=0.5, format="%.1f", help=TARGET_HELP
    )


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
