"""Ask for files, and for how to read labels."""

from pathlib import Path

import streamlit as st

from bandwise import Files, LabelSettings, Workspace
from pages.widgets.text import CONTROLS

OUTSIDE_HELP = (
    "Background is a class, and unlabelled land is left out. Bounded is background among the polygons, and unlabelled "
    "beyond them. In a raster, this is the value 0."
)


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


def label_reading(pattern: str | Path, key: str) -> LabelSettings:
    """Ask how to read labels, with the controls that suit rasters or vector files."""
    files = Files(pattern, "The labels")
    left, middle, right = st.columns(3)
    outside = middle.selectbox(
        CONTROLS["outside"],
        ("background", "unlabelled", "bounded") if files.is_vector else ("background", "unlabelled"),
        index=None,
        key=f"{key}_outside",
        bind="query-params",
        placeholder="As it looks",
        help=OUTSIDE_HELP,
    )
    if not files.is_vector:
        is_class = left.toggle(CONTROLS["nodata_is_class"], key=f"{key}_nodata", bind="query-params")
        return LabelSettings(nodata_is_class=is_class, outside=outside)
    typed = right.text_input(CONTROLS["encoding"], key=f"{key}_encoding", bind="query-params", placeholder="The file's")
    encoding, layers, layer = typed.strip() or None, files.layers, None
    fields = list(dict.fromkeys([*files.fields(encoding), *(["layer"] if layers else [])]))
    field = left.selectbox(
        CONTROLS["label_field"], fields, index=None, key=f"{key}_field", bind="query-params", placeholder="None"
    )
    if len(layers) > 1:
        layer = st.selectbox(
            CONTROLS["layer"], layers, index=None, key=f"{key}_layer", bind="query-params", placeholder="All"
        )
    return LabelSettings(label_field=field, layer=layer, outside=outside, encoding=encoding)
