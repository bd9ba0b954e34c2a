"""Query the results."""

import streamlit as st

from bandwise.analysis import summaries
from bandwise.analysis.summaries import EXAMPLE_QUERIES
from bandwise.errors import QueryError
from bandwise.store import database
from bandwise.store import query
from bandwise.store.query import Answer, Limits, run_query
from bandwise.store.workspace import Workspace
from pages.widgets.text import plain


def sql_box(workspace: Workspace) -> None:
    st.selectbox(
        "Examples", EXAMPLE_QUERIES, index=None, key="example", on_change=_take_example, placeholder="Start from one"
    )
    sql = st.text_area("Query", next(iter(EXAMPLE_QUERIES.values())), height=170, key="sql", bind="query-params")
    limits = Limits()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Run query", type="primary")
        st.caption(
            f"One SELECT, read-only, within {limits.seconds:g} s, {limits.megabytes} MB and {limits.rows:,} rows."
        )
    try:
        _show(_answer(workspace, sql, database.version(workspace)))
    except QueryError as error:
        st.error("The query did not run.")
        st.code(str(error), language=None, wrap_lines=True)
    with st.expander("Schema"):
        st.table(summaries.schema(workspace).map(plain).set_index("table"))


def _take_example() -> None:
    if example := st.session_state["example"]:
        st.session_state["sql"] = EXAMPLE_QUERIES[example]


@st.cache_resource(max_entries=4, show_spinner="Running the query")
def _answer(workspace: Workspace, sql: str, version: object) -> Answer:
    return run_query(workspace, sql)


def _show(answer: Answer) -> None:
    table = answer.table
    if answer.truncated:
        st.warning(f"The answer was cut at {table.num_rows:,} rows, in the downloads too.")
    st.dataframe(table, hide_index=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.download_button(
            "CSV",
            lambda: query.as_csv(table).encode("utf-8-sig"),
            "results.csv",
            "text/csv",
            on_click="ignore",
            icon=":material/download:",
        )
        st.download_button(
            "Parquet",
            lambda: query.as_parquet(table),
            "results.parquet",
            on_click="ignore",
            icon=":material/download:",
        )
        st.caption(f"{table.num_rows:,} row{'s' * (table.num_rows != 1)}")
