"""A dialog in which to browse the folders of the machine that runs the app."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from bandwise import Folder, byte_size, counted
from pages.widgets import dialogs, selection
from pages.widgets.text import plain, shown_errors

LISTED = 60
LIST_HEIGHT = 300
STYLE = """<style>
.st-key-folder-entries { gap: 0.1rem; }
.st-key-folder-entries button { min-height: 1.7rem; }
.st-key-folder-entries p { overflow-wrap: anywhere; text-align: left; }
</style>"""

Take = Callable[[str], None]

# For the whole server, so that it outlasts a reload.
_last_picked: dict[bool, Path] = {}


def browse(label: str, present: str, take: Take, wants_folder: bool = False) -> None:
    """Show the dialog, beginning at the `present` path. `take` is given the path or the pattern that is chosen."""
    dialogs.memory().setdefault("folder", _start(present, wants_folder))
    dialogs.show(plain(f"Choose the {label[:1].lower()}{label[1:]}"), _browser, take, wants_folder, width="medium")


def _start(present: str, wants_folder: bool) -> Path:
    """Choose where to begin: at what is picked, else at the last pick, else at the selected dataset, else at home."""
    chosen = selection.current()
    used = [stamp.path for stamp in chosen.dataset.files[:1]] if chosen.dataset else []
    known = [Path(each) for each in (_last_picked.get(wants_folder), _last_picked.get(False), *used) if each]
    outside = (path for path in known if not path.is_relative_to(chosen.workspace.root))
    return Folder.nearest(present or next(outside, Path.home())).path


def _browser(take: Take, wants_folder: bool) -> None:
    st.html(STYLE)
    folder = Folder(_choose_folder())
    # Each folder has its own search and ticks.
    visit = dialogs.memory().get("visit", 0)
    search = st.text_input(
        "Search this folder",
        key=f"folder-search-{visit}",
        placeholder="Search by part of a name, or a pattern such as *.tif",
        icon=":material/search:",
        label_visibility="collapsed",
    )
    offers: dict[str, Callable[[], str]] = {}
    with st.container(height=LIST_HEIGHT, key="folder-entries"), shown_errors():
        folder = folder.searched(search)
        ticked = _entries(folder, wants_folder, visit)
        offers = {"Use this folder": lambda: str(folder.path)} if wants_folder else _offers(folder, ticked)
    with st.container(horizontal=True):
        pressed = [
            pattern
            for place, (label, pattern) in enumerate(offers.items())
            if st.button(label, key=f"folder-use-{place}", type="secondary" if place else "primary")
        ]
        dialogs.cancel()
    if pressed:
        take(pressed[0]())
        _last_picked[wants_folder] = folder.path
        dialogs.close()


def _choose_folder() -> Path:
    memory = dialogs.memory()
    path = memory.setdefault("folder", Path.home())
    own = f"folder-path-{memory.get('visit', 0)}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input("Folder", str(path), key=own, on_change=lambda: _open(st.session_state[own].strip('"')))
        st.button("Up", icon=":material/arrow_upward:", on_click=_open, args=(path.parent,), disabled=not path.name)
        st.button("Home", icon=":material/home:", on_click=_open, args=(Path.home(),))
    if missed := memory.get("missed"):
        st.caption(plain(f"There is no folder {missed}. This is the nearest."))
    return path


def _open(wanted: str | Path) -> None:
    memory = dialogs.memory()
    path = wanted if str(wanted).startswith("~") else memory.get("folder", Path.home()) / wanted
    found = Folder.nearest(path)
    missed = None if found.holds(path) else wanted
    memory.update(folder=found.path, visit=memory.get("visit", 0) + 1, ticked={}, missed=missed)


def _entries(folder: Folder, wants_folder: bool, visit: int) -> list[str]:
    """List a folder, and return the files that are ticked, with any that the search now hides."""
    ticked: dict[str, bool] = dialogs.memory().setdefault("ticked", {})
    entries = [entry for entry in folder.entries if entry.is_folder or not wants_folder]
    for entry in entries[:LISTED]:
        title, key = plain(entry.title), f"folder-entry-{visit}-{entry.name.encode(errors='surrogateescape').hex()}"
        unusable = None if entry.is_usable else "Its name is not valid text. Rename it to use it."
        if entry.is_folder:
            enter = partial(_open, folder.path / entry.name)
            st.button(title, key, unusable, enter, type="tertiary", icon=":material/folder:", disabled=bool(unusable))
        else:
            size = f" · {byte_size(bytes_)}" if (bytes_ := folder.size(entry)) else ""
            was_ticked = ticked.get(entry.name, False)
            ticked[entry.name] = st.checkbox(title + size, was_ticked, key, unusable, disabled=bool(unusable))
    if len(entries) > LISTED:
        st.caption(f"And {len(entries) - LISTED:,} more. Search to find them.")
    elif not entries:
        st.caption("No name matches." if folder.search else "It has no subfolders." if wants_folder else "It is empty.")
    return sorted(name for name, is_ticked in ticked.items() if is_ticked)


def _offers(folder: Folder, ticked: list[str]) -> dict[str, Callable[[], str]]:
    """Return the ways to take files from a folder, the likeliest first, by what their buttons say."""
    if ticked:
        files = f"{len(ticked)} ticked files" if len(ticked) > 1 else "ticked file"
        return {f"Use the {files}": lambda: folder.pattern(ticked)}
    offers: dict[str, Callable[[], str]] = {}
    if names := [entry.name for entry in folder.files]:
        files = counted(len(names), "file")
        offers[f"Use the {files} found" if folder.search else f"Use this folder ({files})"] = lambda: folder.pattern(
            names
        )
    if not folder.search and len(names) < len(folder.entries):
        offers["Use it with its subfolders"] = lambda: folder.with_subfolders
    return offers
