"""Query the results."""

import streamlit as st

from bandwise import Answer, QueryError, Workspace, counted
from pages.widgets.tables import download
from pages.widgets.text import plain


def sql_box(workspace: Workspace) -> None:
    """Show the query box with its examples, the answer and the schema."""
    examples, limits = workspace.results.EXAMPLE_QUERIES, workspace.results.query_limits

    def take_example() -> None:
        if example := st.session_state["example"]:
            st.session_state["sql"] = examples[example]

    st.selectbox("Examples", examples, index=None, key="example", on_change=take_example, placeholder="Start from one")
    sql = st.text_area("Query", next(iter(examples.values())), height=170, key="sql", bind="query-params")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Run query", type="primary")
        st.caption(
            f"One query, read-only, within {limits.seconds:g} s, {limits.megabytes} MB and {limits.rows:,} rows."
        )
    try:
        _show(_answer(workspace, sql, workspace.version))
    except QueryError as error:
        st.error("The query did not run.")
        st.code(str(error), language=None, wrap_lines=True)
    with st.expander("Schema"):
        st.table(workspace.results.schema().map(plain).set_index("table"))


@st.cache_resource(max_entries=4, show_spinner="Running the query", hash_funcs={Workspace: repr})
def _answer(workspace: Workspace, sql: str, version: object) -> Answer:
    return workspace.query(sql)


def _show(answer: Answer) -> None:
    table = answer.table
    if answer.truncated:
        st.warning(f"The answer was cut at {table.num_rows:,} rows, in the downloads too.")
    st.dataframe(table, hide_index=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        download("CSV", lambda: answer.to_csv().encode("utf-8-sig"), "results.csv", mime="text/csv")
        download("Parquet", answer.to_parquet, "results.parquet")
        st.caption(counted(table.num_rows, "row"))
