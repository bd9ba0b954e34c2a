"""The Plan page's panels on subsets, bands and other datasets."""

import pandas as pd
import streamlit as st

from bandwise.analysis import iso_iou
from bandwise.analysis.planning import charts, wording
from bandwise.analysis.planning.band_worth import band_worth, without_bands
from bandwise.analysis.planning.plan import Plan, plannable
from bandwise.analysis.planning.transfer import transfer
from bandwise.analysis.surface import METHODS
from bandwise.store.database import Row
from bandwise.workflows.choose_sweep import all_sweeps
from pages.widgets.charts import show
from pages.widgets.choices import choose, choose_sweep
from pages.widgets.text import plain

HELP = {
    "probability": "That the score on ground like the test split reaches the target, in percent",
    "validation": "The score by which the choice is made",
    "checked": "The test score when simulated with its optics and trained until level",
    "low": "Of the 95 % interval",
}


def table(rows: list[Row]) -> None:
    columns = {name: st.column_config.Column(help=text) for name, text in HELP.items()}
    columns |= dict.fromkeys(("bands", "standing"), st.column_config.Column(width=140))
    shown = pd.DataFrame(rows).dropna(axis="columns", how="all").drop(columns="extrapolated", errors="ignore")
    rounded = shown.round({name: 2 if name in ("level", "gsd_m", "error") else 1 for name in shown})
    st.dataframe(rounded, hide_index=True, column_config=columns, placeholder="")


def configurations(plan: Plan) -> None:
    st.markdown(
        "**Each subset at the coarsest pixels that reach the target**" if plan.configurations else "**The closest**"
    )
    table(wording.configuration_rows(plan, plan.configurations or plan.options))
    show(charts.volume_chart(plan))


def worth(plan: Plan) -> None:
    if not (rows := band_worth(plan.workspace, plan.evidence.sweep)):
        st.info("Shapley values need every subset of the bands at one level. Sweep with band subsets set to all.")
        return
    show(charts.worth_chart(rows))
    floor = without_bands(plan.workspace, plan.evidence.sweep)
    st.caption(
        f"With 95 % intervals. At each level they sum to the gain over a map of one class, which scores {floor:.1f}."
    )


def carried(plan: Plan) -> None:
    evidence = plan.evidence
    others = [each for each in plannable(all_sweeps(plan.workspace)) if each["dataset"] != evidence.sweep["dataset"]]
    left, right = st.columns([3, 1])
    with left:
        other = choose_sweep(
            "Carry this sweep's fit to", sorted(others, key=lambda each: each["model"] != evidence.sweep["model"]), "to"
        )
    with right:
        method = choose("Method", list(METHODS), "transfer_method")
    theirs = iso_iou.gather(plan.workspace, other, evidence.score)
    found = transfer(evidence.fit(method), theirs)
    st.markdown(plain(found))
    table(found.rows)
    st.caption(plain(f"The other sweep's scores: {theirs.convention}."))


def assumptions(plan: Plan) -> None:
    st.markdown("\n".join(f"- {plain(line)}" for line in wording.assumptions(plan)))
    st.code("\n".join(wording.commands(plan)), language="shell", wrap_lines=True)
