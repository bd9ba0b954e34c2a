"""Ask which band of an image is which."""

import streamlit as st

from bandwise import BandChoices, Files, counted
from pages.widgets import address, controls
from pages.widgets.text import CONTROLS, plain

Bands = tuple[str, ...]

MOST_PICKED = 24
PICKER_WIDTH = 158
ALPHA = "(alpha)"
OTHER_HELP = "Pick a name, or enter a wavelength such as 665nm, or a name of your own such as vv."


def band_names(pattern: str, key: str) -> tuple[Bands, Bands]:
    """Ask for the names of an image's bands. Return those that the user gives, or else those that the files do.

    Both are empty until every band has a name. A link may give them all as `key`, with commas between.
    """
    choices = Files(pattern, "The images").band_choices()
    if choices.kind == "named files":
        given = _some_files(choices, key)
    elif choices.kind == "plain files" and not controls.toggle(
        "Each file is one band of the same image", f"{key}_stacked", default=True
    ):
        given = _each_band(BandChoices("layers", ("Band 1",)), f"{key}_single")
    elif choices.own:
        # The expander's title comes before its controls, and must not change with them or it would close.
        with st.expander(plain(f"{CONTROLS['bands']} named by the file: {_listed(choices.own)}")):
            given = _each_band(choices, key)
        if given and given != choices.own:
            st.caption(plain(f"Read as: {_listed(given)}"))
    else:
        count = counted(len(choices.titles), "band")
        st.markdown(f"**Which band is which?** The files do not name their {count}, and their order is never assumed.")
        given = _each_band(choices, key)
    if unknown := BandChoices.without_wavelength(given):
        st.caption(plain(f"No sensor can be matched to {_listed(unknown)}, which is no standard name or wavelength."))
    if given == choices.own:
        return (), choices.own
    return given, choices.own if given else ()


def band_title(name: str) -> str:
    """Write a band's name with its wavelength, if it is a standard one."""
    return f"{name}, {centre:g} nm" if (centre := BandChoices.CENTRES.get(name)) else name


def _listed(bands: Bands) -> str:
    return ", ".join(bands) if len(bands) <= MOST_PICKED else f"{bands[0]} to {bands[-1]}"


def _some_files(choices: BandChoices, key: str) -> Bands:
    """Offer the bands of images that have a file for each."""
    held = [name for entry in address.get_all(key) or () for name in entry.split(",")]
    if held:
        address.amend(**{key: held})
    about = "There is a file for each band. Take out any that are not needed."
    options = dict.fromkeys([*choices.own, *held])
    return tuple(
        controls.choose_many(CONTROLS["bands"], options, key, default=choices.own, accept_new_options=True, help=about)
    )


def _each_band(choices: BandChoices, key: str) -> Bands:
    """Offer a name for each band, and the usual orders. Return nothing until every band has one."""
    if len(choices.titles) > MOST_PICKED:
        about = "Too many to pick one by one: paste their names or wavelengths, in order, with commas between."
        return _split(controls.text(CONTROLS["bands"], key, ",".join(choices.own), help=about))
    keys = [f"{key}_{number}" for number in range(1, len(choices.titles) + 1)]

    def padded(order: Bands) -> Bands:
        is_short = choices.has_alpha and len(order) == len(keys) - 1
        return (*order, ALPHA) if is_short else (*order, *[""] * len(keys))[: len(keys)]

    def parameters(order: Bands) -> dict[str, address.Value]:
        return {each: name or None for each, name in zip(keys, padded(order), strict=True)}

    if linked := address.get(key):
        address.amend(**parameters(_split(linked)), **{key: None})
    orders = choices.orders | ({"As the file names them": ()} if choices.own else {})
    with st.container(horizontal=True, gap="xsmall"):
        for title, order in orders.items():
            st.button(title, f"order-{key}-{title}", on_click=address.change, kwargs=parameters(order))
    names = []
    with st.container(horizontal=True, gap="xsmall"):
        for title, each, own in zip(choices.titles, keys, padded(choices.own), strict=True):
            alpha = [ALPHA] if choices.has_alpha and each == keys[-1] else []
            options = dict.fromkeys([own, *BandChoices.CENTRES, *alpha, address.get(each) or own])
            told = OTHER_HELP if each == keys[0] else None
            name = controls.choose(
                plain(title), options, each, _option_title, accept_new_options=True, width=PICKER_WIDTH, help=told
            )
            names.append(name.strip().lower())
    return tuple(name for name in names if name != ALPHA) if all(names) else ()


def _option_title(name: str) -> str:
    return {"": "Choose", ALPHA: "None (alpha)"}.get(name) or band_title(name)


def _split(text: str) -> Bands:
    return tuple(name.strip().lower() for name in text.split(",")) if text.strip() else ()
