"""Ask for files, and for how to read labels."""

from pathlib import Path

import streamlit as st

from bandwise import Files, LabelSettings, Workspace
from pages.widgets.text import CONTROLS


def path_or_upload(workspace: Workspace, label: str, key: str, example: str) -> str:
    """Ask for a path on the app's machine, or for uploads, and return it or their folder. Empty until there is one."""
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
        return str(workspace.upload({upload.name: upload.getvalue() for upload in uploads}))
    # "Copy as path" on Windows adds the quotes.
    return typed.strip().strip('"')


def one_file(pattern: str, what: str) -> Path:
    """Return the only file that a pattern matches. `what` is what an error calls it, such as "The labels"."""
    return Files(pattern, what).only()


def band_names(pattern: str, key: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Ask for the names of an image's bands. Return those that the user gives, and those that the files do."""
    count, suggested = Files(pattern).band_hint()
    which = f"the {count} bands" if count > 1 else "the bands"
    text = st.text_input(
        CONTROLS["bands"],
        key=key,
        bind="query-params",
        placeholder=",".join(suggested) or f"Names of {which}, such as blue,green,red,nir",
        help="In the file's order. Leave out an alpha band. With a file for each band, name those to use.",
    )
    given = tuple(name.strip().lower() for name in text.split(",")) if text.strip() else ()
    return given, suggested


def pixel_size(key: str) -> float | None:
    """Ask for the pixel size in metres, of imagery that has no CRS."""
    return st.number_input(
        f"{CONTROLS['gsd']}, m", 0.001, value=None, format="%g", key=key, bind="query-params", placeholder="Unknown"
    )


def label_reading(path: Path, key: str) -> LabelSettings:
    """Ask how to read a file of labels, with the controls that suit a raster or a vector file."""
    files = Files(path)
    if not files.is_vector:
        is_class = st.toggle(CONTROLS["nodata_is_class"], key=f"{key}_nodata", bind="query-params")
        return LabelSettings(nodata_is_class=is_class)
    left, middle, right = st.columns(3)
    typed = right.text_input(CONTROLS["encoding"], key=f"{key}_encoding", bind="query-params", placeholder="The file's")
    encoding = typed.strip() or None
    field = left.selectbox(
        CONTROLS["label_field"],
        files.fields(encoding),
        index=None,
        key=f"{key}_field",
        bind="query-params",
        placeholder="None",
    )
    outside = middle.selectbox(
        CONTROLS["outside"], ("background", "unlabelled"), key=f"{key}_outside", bind="query-params"
    )
    return LabelSettings(label_field=field, outside=outside, encoding=encoding)
