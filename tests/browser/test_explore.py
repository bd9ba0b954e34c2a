import re
from urllib.parse import urlencode

import numpy as np
import pytest
import rasterio
from playwright.sync_api import expect
from pyproj import Transformer
from scipy import ndimage

from bandwise.core import colours
from tests.browser.driving import centre_on, colour_at, layer_url, map_frame, running_app, settle, sign_in
from tests.files import add_farm, read_band, write_farm
from tests.test_errors import mapped

VIEW = "() => [sceneMap.getCenter().lat, sceneMap.getCenter().lng, sceneMap.getZoom()]"


def lone_error(wrong):
    """One whose neighbours are most often right, so that a shift of one pixel would show."""
    neighbours = ndimage.convolve(wrong.astype(int), np.ones((3, 3), int), mode="constant", cval=1)
    return np.unravel_index(np.where(wrong, neighbours, 99).argmin(), wrong.shape)


@pytest.mark.parametrize("crs", ["EPSG:32631", None])
def test_a_known_error_pixel_lands_at_its_place_on_the_map(app, home, page, crs):
    name = "<b>O'Neil</b> *1*" if crs else "chips"
    folder = write_farm(home.root / ("placed" if crs else "chips"), crs=crs)
    predicted = mapped(add_farm(home, folder, name).train(steps=20))
    truth = read_band(folder / "labels/test.tif") == 20

    page.goto(f"{app}/?{urlencode({'dataset': name, 'opacity': 1.0})}")
    frame = map_frame(page)
    expect(page.get_by_role("heading", level=3)).to_contain_text(f"{name} · green+red+nir at level 0")
    expect(page.get_by_text(re.compile(r"Inference took \d+ ms on (CPU|GPU)"))).to_be_visible()
    for wrong, colour, outcome in (
        (predicted & ~truth, colours.FALSE_POSITIVE, "false positive"),
        (truth & ~predicted, colours.FALSE_NEGATIVE, "false negative"),
    ):
        row, col = map(int, lone_error(wrong))
        place = [-(row + 0.5), col + 0.5]
        if crs:
            with rasterio.open(folder / "images/test.tif") as raster:
                place = list(Transformer.from_crs(crs, "EPSG:4326").transform(*raster.xy(row, col)))
        centre = centre_on(frame, place, 19 if crs else 5)
        assert colour_at(page, *centre) == colour
        page.mouse.click(*centre)
        expect(page.get_by_text(f"row {row}, column {col}")).to_be_visible()
        expect(page.get_by_role("cell", name=outcome)).to_be_visible()
        expect(
            page.get_by_role("cell", name=str(read_band(folder / "images/test.tif")[2, row, col]), exact=True).last
        ).to_be_visible()
        settle(page)
        map_frame(page)


def test_the_view_stays_put_and_the_url_restores_the_choices(app, page):
    page.goto(f"{app}/?dataset=farm")
    frame = map_frame(page)
    frame.evaluate("() => { sceneMap.zoomIn(2, {animate: false}).panBy([70, 40], {animate: false}) }")
    view = frame.evaluate(VIEW)
    for choice in (
        page.get_by_role("button", name="green", exact=True),
        page.get_by_role("radio", name="2", exact=True),
    ):
        before = layer_url(frame)
        choice.click()
        frame = map_frame(page, other_than=before)
    before = layer_url(frame)
    page.get_by_role("slider", name="Threshold").press("ArrowRight")
    frame = map_frame(page, other_than=before)
    assert frame.evaluate(VIEW) == view
    expect(page.get_by_text("Changes are against all bands at level 0")).to_be_visible()

    shown = layer_url(frame)
    page.reload()
    assert layer_url(map_frame(page)) == shown
    expect(page.get_by_role("heading", level=3)).to_have_text("farm · red+nir at level 2 · 40 m")


def test_an_untrained_configuration_trains_on_request(app, page):
    page.goto(f"{app}/?dataset=farm&bands=nir&level=1")
    page.get_by_role("button", name="Train it now").click()
    map_frame(page)
    expect(page.get_by_test_id("stMetric").first).to_contain_text(re.compile(r"IoU\s*[6-9]\d\.\d"))


def test_an_empty_workspace_opens_on_the_demos_error_map(workspace, page):
    with running_app(workspace) as address:
        sign_in(page, address).goto(address)
        map_frame(page)
        expect(page.get_by_role("heading", level=3)).to_contain_text("demo (synthetic) · blue+green+red+nir at level 0")
        expect(page.get_by_test_id("stMetric").first).to_contain_text(re.compile(r"IoU\s*[89]\d\.\d"))
        page.get_by_role("link", name="Sweeps").first.click()
        expect(page.get_by_text(re.compile(r"\d+ of 45 runs"))).to_be_visible()
