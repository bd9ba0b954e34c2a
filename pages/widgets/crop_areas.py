"""A crop map's hectares, adjusted for its errors if points allow that, and set against other maps."""

import math
from contextlib import suppress

import streamlit as st

from bandwise import CropMap, CropRequest, CropStudy
from pages.widgets import address, controls, file_inputs
from pages.widgets.crop_tasks import require_done, table
from pages.widgets.tables import download
from pages.widgets.text import CONTROLS, plain, shown_errors

MAPPING = "Scores the classifier on held-out samples, trains it on every sample, and maps the time series."
REFERENCE, PRODUCTS = "crop_reference", ("crop_product1", "crop_product2", "crop_product3")
LABELLING = (
    "Download random points of this map, and fill in their labels from the top down: a few hundred will do. Use the "
    "samples' labels, “other crops” or “non-cropland”. Then give the file back here."
)


def areas(crops: CropStudy) -> None:
    """Show each class's area, and offer to adjust it and to compare it."""
    require_done(crops, crops.map_request(), "Make the map", MAPPING)
    found, results = crops.map(), st.container()
    st.markdown("##### Adjust the areas for the map's errors")
    shown = _adjusted(crops, found).areas
    with results:
        for title, rows in shown.tables().items():
            st.markdown(f"##### {title}")
            table(rows)
        st.caption(plain(" ".join(shown.remarks)))
    st.markdown("##### Compare with other maps of cropland")
    if not crops.study.synthetic:
        with st.expander("The other maps"):
            _ask_for_other_maps()
    request = comparison_request(crops)
    require_done(crops, request, "Compare", "Sets the maps side by side: by area, pixel by pixel, and at the samples.")
    compared = crops.map(reference=request.reference, product=request.products, reference_ha=request.reference_ha)
    if compared.comparison:
        for title, rows in compared.product_tables().items():
            if len(rows):
                st.markdown(f"**{title}**")
                table(rows)
        st.caption(plain(" ".join([*compared.comparison.notes, "The Map tab has a layer for each other map."])))


def comparison_request(crops: CropStudy) -> CropRequest:
    """Return the request that sets the map against those that the address names. The synthetic season has its own."""
    if crops.study.synthetic:
        demo = CropStudy.demo_request(crops.workspace)
        return crops.map_request(demo.reference, demo.products)
    reference, *products = map(_other_map, (REFERENCE, *PRODUCTS))
    return crops.map_request(reference, list(filter(None, products)), _true_hectares())


def _adjusted(crops: CropStudy, found: CropMap) -> CropMap:
    st.caption(LABELLING)
    download(CONTROLS["draw"], found.points_to_label, f"{crops.study.name}_points.csv")
    given = file_inputs.pick(CONTROLS["validation"], "crop_validation", "Those points, once labelled")
    about = f"For points of your own; or without any, for the study's samples. {crops.DECLARATION}"
    declared = controls.toggle(CONTROLS["probability_sample"], "crop_declared", help=about)
    if given or declared:
        with shown_errors():
            points = file_inputs.one_file(given, "The points") if given else None
            found = crops.map(probability_sample=declared, validation=points)
            st.success("The areas above are now adjusted.", icon=":material/check:")
    return found


def _ask_for_other_maps() -> None:
    _ask_for_map(CONTROLS["reference"], REFERENCE, "As in the samples", "The true map: a raster or polygons.")
    controls.optional_number(f"{CONTROLS['reference_ha']}, ha", "crop_true_ha", 0.01, placeholder="The reference map's")
    given = max((number for number, key in enumerate(PRODUCTS, 1) if address.get(key)), default=0)
    for number, key in enumerate(PRODUCTS[: given + 1], 1):
        _ask_for_map(f"Product {number}", key, "1,2 or worldcover or esri", "A map to set beside this one.")


def _ask_for_map(label: str, key: str, example: str, about: str) -> None:
    left, right = st.columns([2, 1])
    with left:
        file_inputs.pick(label, key, "A file", help=about)
    with right:
        controls.text(f"{label}: cropland values", f"{key}_values", placeholder=example)


def _other_map(key: str) -> str:
    if not (pattern := (address.get(key) or "").strip().strip('"')):
        return ""
    path, values = file_inputs.one_file(pattern, "The other map"), (address.get(f"{key}_values") or "").strip()
    return f"{path}={values}" if values else str(path)


def _true_hectares() -> float | None:
    with suppress(ValueError):
        if 0 < (hectares := float(address.get("crop_true_ha") or "")) < math.inf:
            return hectares
    return None
