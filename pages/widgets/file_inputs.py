"""Ask for files, and for how to read labels."""

from pathlib import Path

import streamlit as st

from bandwise.core.configuration import Bands
from bandwise.core.legend import LabelReading
from bandwise.data import vectors
from bandwise.data.file_patterns import find_files
from bandwise.data.finding import band_hint
from bandwise.errors import InputError
from bandwise.store.workspace import Workspace
from bandwise.store.housekeeping import keep_uploads


def path_or_upload(workspace: Workspace, label: str, key: str, example: str) -> str:
    """A path on the app's machine, or the folder in which uploads were kept. Empty until there is one."""
    typed = st.text_input(
        label,
        key=key,
        bind="query-params",
        placeholder=example,
        help="A file, a folder or a pattern on the machine that runs Bandwise. The files are used where they lie.",
    )
    with st.expander("Or upload small files"):
        uploads = st.file_uploader(f"Upload {label.lower()}", accept_multiple_files=True, key=f"{key}_upload")
    if uploads:
        return str(keep_uploads(workspace, {upload.name: upload.getvalue() for upload in uploads}))
    # "Copy as path" on Windows adds the quotes.
    return typed.strip().strip('"')


def one_file(pattern: str, what: str) -> Path:
    first, *others = find_files([pattern], what)
    if others:
        raise InputError(f"'{pattern}' matches {len(others) + 1} files. Name just one.")
    return first


def band_names(pattern: str, key: str) -> tuple[Bands, Bands]:
    """Those that the user gives, and those that the files do."""
    count, suggested = band_hint(pattern)
    text = st.text_input(
        f"Names of the {count} bands" if count > 1 else "Names of the bands",
        key=key,
        bind="query-params",
        placeholder=",".join(suggested) or "such as blue,green,red,nir",
        help="In the file's order. Leave out an alpha band. With a file for each band, name those to use.",
    )
    return tuple(name.strip().lower() for name in text.split(",")) if text.strip() else (), suggested


def pixel_size(key: str) -> float | None:
    return st.number_input(
        "Pixel size, m", 0.001, value=None, format="%g", key=key, bind="query-params", placeholder="Unknown"
    )


def label_reading(path: Path, key: str) -> LabelReading:
    if not vectors.is_vector(path):
        is_class = st.toggle("The labels' nodata value is a class", key=f"{key}_nodata", bind="query-params")
        return LabelReading(nodata_is_class=is_class)
    left, middle, right = st.columns(3)
    encoding = (
        right.text_input("Text encoding", key=f"{key}_encoding", bind="query-params", placeholder="The file's").strip()
        or None
    )
    fields = vectors.fields(path, encoding)
    field = left.selectbox(
        "Class field", fields, index=None, key=f"{key}_field", bind="query-params", placeholder="None"
    )
    outside = middle.selectbox("Outside is", ("background", "unlabelled"), key=f"{key}_outside", bind="query-params")
    return LabelReading(field=field, outside_is_unlabelled=outside == "unlabelled", encoding=encoding)
