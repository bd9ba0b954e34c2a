import re

import numpy as np
import pytest
import rasterio
from playwright.sync_api import expect
from pyproj import Transformer
from scipy import ndimage

from bandwise.analysis.errors.comparison import CHANGES
from bandwise.core import colours
from tests.browser.driving import any_map_frame, centre_on, colour_at, map_frame, select, settle
from tests.files import UTM, read_band
from tests.test_errors import add_samples, mapped, run_of

ADDRESS = "/errors?dataset=farm&bands=red&level=1&opacity=1.0"


@pytest.fixture
def masks(swept):
    """The truth, and the predictions of the inspected run and of its baseline."""
    workspace, sweep = swept
    truth = read_band(workspace.root / "files/labels/test.tif") == 20
    return truth, mapped(run_of(sweep, "red", 1)), mapped(run_of(sweep, "green+red+nir", 0))


def place_of(swept, row, col):
    with rasterio.open(swept[0].root / "files/images/test.tif") as raster:
        return list(Transformer.from_crs(UTM, "EPSG:4326").transform(*raster.xy(row, col)))


def deep_inside(mask):
    return np.unravel_index(ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1].argmax(), mask.shape)


def test_the_swipe_uncovers_one_run_or_the_other_at_the_same_place(app, swept, masks, page):
    truth, predicted, baseline = masks
    page.goto(f"{app}{ADDRESS}&errors_mode=Swipe")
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
    expect(frame.locator("img[alt=errors]")).to_have_count(0)
    assert (
        colour_at(page, *centre_on(frame, place_of(swept, *deep_inside(predicted & ~truth & ~baseline)), 18))
        == CHANGES["broke"]
    )


def test_the_other_run_is_pinned_follows_until_it_is_chosen_and_is_never_the_run_itself(app, swept, page):
    fullest, coarser = (run_of(swept[1], "green+red+nir", level) for level in (0, 1))
    page.goto(f"{app}/errors?run={coarser.id}&errors_mode=Swipe")
    sides, other = map_frame(page).locator(".side"), page.get_by_role("combobox", name="Compare with")

    def compares(theirs, ours):
        expect(sides).to_have_text([theirs.title, ours.title])
        page.wait_for_url(re.compile(f"baseline={theirs.id}"))

    compares(fullest, coarser)
    page.get_by_role("radio", name="10 m").click()
    compares(fullest.compare().baseline.run, fullest)
    page.get_by_role("radio", name="40 m").click()
    compares(fullest, coarsest := run_of(swept[1], "green+red+nir", 2))
    select(page, "Compare with", coarser.title)
    page.get_by_role("radio", name="10 m").click()
    compares(coarser, fullest)
    page.get_by_role("radio", name="20 m").click()
    compares(fullest, coarser)
    for _ in range(2):
        page.go_back()
        settle(page)
    compares(coarser, coarsest)

    # A default that was written into a link stays, though the workspace now has another.
    page.goto(f"{page.url}&errors_default_for={coarsest.id}")
    expect(other).to_have_value(coarser.title)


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
        page.wait_for_url(re.compile("errors_place="))


def test_a_cell_of_the_confusion_matrix_lights_its_pixels_and_every_panel_shows(app, swept, masks, page):
    truth, predicted, _ = masks
    page.goto(f"{app}{ADDRESS}")
    map_frame(page)
    settle(page)
    page.get_by_role("button", name="negative mapped as negative").focus()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    frame = map_frame(page, "cell")
    expect(page.locator(".map-legend")).to_contain_text("positive mapped as positive")
    expect(page.locator("button[aria-pressed=true]", has_text=f"{(truth & predicted).sum():,}")).to_be_focused()
    assert colour_at(page, *centre_on(frame, place_of(swept, *deep_inside(truth & predicted)), 18)) == colours.YELLOW
    for tab, text in (
        ("Overlap", "what chance would give"),
        ("Shapes", "parcels that touch"),
        ("Threshold", "highest at 0."),
        ("Export", "255 is not scored"),
    ):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_text(text)).to_be_visible()
    page.get_by_role("radio", name="Persistence").click()
    map_frame(page, "persistence")
    expect(page.get_by_text("of the test set is wrong in all")).to_be_visible()


def test_a_wrong_sample_is_a_dot_at_its_place_on_both_pages(app, home, page, tmp_path):
    dataset, _ = add_samples(home, tmp_path)
    run = dataset.train(model="forest", trees=10)
    samples = run.errors().samples().to_crs(4326)
    wrong = samples[samples["error"].notna()].iloc[0]
    for path in ("explore", "errors"):
        page.goto(f"{app}/{path}?run={run.id}&opacity=1.0")
        frame = map_frame(page, "imagery")
        expect(page.get_by_text("from a model that did not see its label")).to_be_visible()
        settle(page)
        centre = centre_on(frame, [wrong.geometry.y, wrong.geometry.x], 20)
        # Leaflet looks for a dot under the pointer only every 32 ms.
        for offset in (2, 1, 0):
            page.wait_for_timeout(300)
            page.mouse.move(centre[0] + offset, centre[1])
        expect(any_map_frame(page).get_by_text(f"{wrong['label']}; held out: {wrong['predicted']}")).to_be_visible()
        assert colour_at(page, *centre) == colours.WRONG_CLASS
    expect(page.get_by_text("no other run to compare with")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("^Train .* with all bands"))).to_be_visible()
    page.get_by_role("tab", name="Samples").click()
    expect(page.get_by_text(f"{samples['error'].count()} of {len(samples)} samples are wrong")).to_be_visible()
