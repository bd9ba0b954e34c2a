"""Query the results."""

import pyarrow
import streamlit as st

from bandwise import Answer, QueryError, Workspace, counted
from pages.widgets import controls, run_details
from pages.widgets.tables import download
from pages.widgets.text import plain

OPENABLE_ROWS = 5000


def sql_box(workspace: Workspace) -> None:
    """Show the query box with its examples, the answer and the schema."""
    examples, limits = workspace.results.EXAMPLE_QUERIES, workspace.results.query_limits
    controls.choose_optional(
        "Examples",
        examples,
        "sql_example",
        none="Start from one",
        changes=lambda name: {"sql": examples[name]} if name else {},
    )
    first = next(iter(examples.values()))
    sql = controls.text("Query", "sql", first, widget=st.text_area, height="content", clears=["sql_example"])
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Run query", type="primary")
        st.caption(
            f"One query, read-only, within {limits.seconds:g} s, {limits.megabytes} MB and {limits.rows:,} rows."
        )
    try:
        _show(workspace, _answer(workspace, sql, workspace.version))
    except QueryError as error:
        st.error("The query did not run.")
        st.code(str(error), language=None, wrap_lines=True)
    with st.expander("Schema"):
        st.table(workspace.results.schema().map(plain).set_index("table"))


@st.cache_resource(max_entries=4, show_spinner="Running the query", hash_funcs={Workspace: repr})
def _answer(workspace: Workspace, sql: str, version: object) -> Answer:
    return workspace.query(sql)


def _show(workspace: Workspace, answer: Answer) -> None:
    table, columns = answer.table, {}
    if answer.truncated:
        st.warning(f"The answer was cut at {table.num_rows:,} rows, in the downloads too.")
    run_ids = _run_ids(table)
    if titles := workspace.results.titles(run_ids):
        labels = [run_details.OPEN if each in titles else None for each in run_ids]
        table = table.add_column(0, " ", pyarrow.array(labels + [None] * (table.num_rows - len(labels))))
        columns[" "] = run_details.open_column(workspace, run_ids, "open-answer")
    st.dataframe(table, hide_index=True, column_config=columns)
    with st.container(horizontal=True, vertical_alignment="center"):
        download("CSV", lambda: answer.to_csv().encode("utf-8-sig"), "results.csv", mime="text/csv")
        download("Parquet", answer.to_parquet, "results.parquet")
        st.caption(counted(table.num_rows, "row"))
    if titles:
        run_details.choose_run(workspace, titles)
    else:
        st.caption("Select the column `run_id` too, and each row will open its run.")


def _run_ids(table: pyarrow.Table) -> list[str]:
    if "run_id" not in table.column_names:
        return []
    return list(map(str, table.column(table.column_names.index("run_id"))[:OPENABLE_ROWS].to_pylist()))
