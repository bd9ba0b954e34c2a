import numpy as np
import pytest
import rasterio
from playwright.sync_api import expect
from pyproj import Transformer
from scipy import ndimage

from bandwise.core import colours
from bandwise.core.configuration import Configuration
from bandwise.store.run_files import RunFolder
from tests.browser.driving import centre_on, colour_at, map_frame, settle
from tests.files import UTM, read_band

ADDRESS = "/errors?dataset=farm&bands=red&level=1&opacity=1.0"


@pytest.fixture
def masks(swept):
    """The truth, and the predictions of the inspected run and of its baseline."""
    workspace, sweep = swept
    runs = [sweep.run_id(each, 0) for each in (Configuration(("red",), 1), Configuration(("green", "red", "nir")))]
    predictions = [read_band(RunFolder.of(workspace, run).prediction("test")) == 1 for run in runs]
    return read_band(workspace.root / "files/labels/test.tif") == 20, *predictions


def place_of(swept, row, col):
    with rasterio.open(swept[0].root / "files/images/test.tif") as raster:
        return list(Transformer.from_crs(UTM, "EPSG:4326").transform(*raster.xy(row, col)))


def deep_inside(mask):
    return np.unravel_index(ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1].argmax(), mask.shape)


def test_the_swipe_uncovers_one_run_or_the_other_at_the_same_place(app, swept, masks, page):
    truth, predicted, baseline = masks
    page.goto(f"{app}{ADDRESS}&mode=Swipe")
    frame = map_frame(page)
    settle(page)
    x, y = centre_on(frame, place_of(swept, *deep_inside(predicted & ~truth & ~baseline)), 18)
    bar, seen = frame.get_by_role("slider", name="Swipe"), []
    for offset in (-120, 120):
        bar.hover()
        page.mouse.down()
        page.mouse.move(x + offset, y, steps=4)
        page.mouse.up()
        assert bar.bounding_box()["x"] + 10 == pytest.approx(x + offset, abs=2)
        seen.append(colour_at(page, x, y))
    assert seen[0] == colours.FALSE_POSITIVE != seen[1]

    page.get_by_role("radio", name="Changes").click()
    map_frame(page, "changes")
    expect(bar).to_have_count(0)
    assert (
        colour_at(page, *centre_on(frame, place_of(swept, *deep_inside(predicted & ~truth & ~baseline)), 18))
        == colours.FALSE_POSITIVE
    )


def test_a_click_flies_the_map_to_the_largest_patch_even_from_another_scene(app, swept, masks, page):
    truth, predicted, _ = masks
    patches = [ndimage.label(wrong)[0] for wrong in (predicted & ~truth, truth & ~predicted)]
    largest = max((labels == 1 + np.bincount(labels.ravel())[1:].argmax() for labels in patches), key=np.sum)
    rows, cols = largest.nonzero()
    middle = place_of(swept, (rows.min() + rows.max()) / 2, (cols.min() + cols.max()) / 2)
    arrived = "place => window.sceneMap?.getCenter().distanceTo(place) < 15"
    for start in ("", "&scene=train"):
        page.goto(f"{app}{ADDRESS}{start}")
        assert not map_frame(page).evaluate(arrived, middle)
        page.get_by_role("button", name=f"1: {largest.sum() / 100:.3g} ha").last.click()
        expect(page.get_by_role("combobox", name="Scene")).to_have_value("test")
        settle(page)
        map_frame(page).wait_for_function(arrived, arg=middle)


def test_a_cell_of_the_confusion_matrix_lights_its_pixels_and_every_panel_shows(app, swept, masks, page):
    truth, predicted, _ = masks
    page.goto(f"{app}{ADDRESS}&panel=Confusion")
    map_frame(page)
    settle(page)
    grid = page.get_by_test_id("stDataFrame")
    grid.click(position={"x": grid.bounding_box()["width"] - 30, "y": 35 * 2.5})
    frame = map_frame(page, "cell")
    expect(page.locator(".map-legend")).to_contain_text("positive mapped as positive")
    assert colour_at(page, *centre_on(frame, place_of(swept, *deep_inside(truth & predicted)), 18)) == colours.YELLOW
    for tab, text in (
        ("Overlap", "what chance would give"),
        ("Shapes", "parcels that touch"),
        ("Threshold", "highest at 0."),
    ):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_text(text)).to_be_visible()
    page.get_by_role("radio", name="Persistence").click()
    map_frame(page, "persistence")
    expect(page.get_by_text("of the test ground is wrong in all")).to_be_visible()
