import re
from urllib.parse import parse_qs, urlencode, urlsplit

import numpy as np
import pytest
import rasterio
from playwright.sync_api import expect
from pyproj import Transformer
from scipy import ndimage

from bandwise.core import colours
from tests.browser.driving import (
    centre_on,
    colour_at,
    go_to,
    layer_url,
    map_frame,
    running_app,
    select,
    settle,
    sign_in,
)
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

    page.goto(f"{app}/explore?{urlencode({'dataset': name, 'opacity': 1.0})}")
    frame = map_frame(page)
    expect(page.get_by_role("heading", level=3)).to_contain_text(f"{name}: green + red + nir at")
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
        expect(page.get_by_text(re.compile(r"Inference took \d+ ms on (CPU|GPU)"))).to_be_visible()
        if crs:
            expect(page.get_by_role("cell", name=f"{place[0]:.6f}, {place[1]:.6f}")).to_be_visible()
            expect(frame.locator(".coordinates")).to_have_text(re.compile(rf"^{int(place[0])}\.\d+° N, \d+\.\d+° E$"))
        settle(page)
        map_frame(page)


def held(page, key):
    return parse_qs(urlsplit(page.url).query).get(key)


def test_the_view_stays_put_and_the_url_restores_the_choices(app, page):
    page.goto(f"{app}/explore?dataset=farm")
    frame = map_frame(page)
    assert frame.evaluate("sceneMap.getSize().y") > 0.65 * page.viewport_size["height"]
    in_view, headline = page.locator(".facts", has_text="Precision"), page.get_by_test_id("stMetric").nth(3)
    settle(page)
    at_first, steps = in_view.text_content(), page.evaluate("history.length")
    frame.evaluate("() => { sceneMap.zoomIn(2, {animate: false}).panBy([70, 40], {animate: false}) }")
    view = frame.evaluate(VIEW)
    page.wait_for_url(re.compile("view="))
    expect(in_view).not_to_have_text(at_first)
    assert page.evaluate("history.length") == steps
    for choice in (
        page.get_by_role("button", name="green", exact=True),
        page.get_by_role("radio", name="40 m", exact=True),
    ):
        before = layer_url(frame)
        choice.click()
        frame = map_frame(page, other_than=before)
    before = layer_url(frame)
    page.get_by_role("slider", name="Threshold").press("End")
    frame = map_frame(page, other_than=before)
    expect(page.get_by_text("They are at a threshold of 0.95")).to_be_visible()
    strict = headline.text_content()
    assert frame.evaluate(VIEW) == view
    expect(page.get_by_text("Changes are against all bands at 10 m")).to_be_visible()

    frame.locator("#map_div").press("Enter")
    expect(page.get_by_text("Picked pixel")).to_be_visible()
    settle(page)
    shown, scores = layer_url(frame), in_view.text_content()
    page.reload()
    frame = map_frame(page)
    assert layer_url(frame) == shown
    assert frame.evaluate(VIEW) == pytest.approx(view, abs=1e-6)
    expect(in_view).to_have_text(scores)
    expect(page.get_by_text("Picked pixel")).to_be_visible()
    expect(page.get_by_role("heading", level=3)).to_have_text("farm: red + nir at 40 m")

    page.go_back()
    expect(page.get_by_text("Picked pixel")).to_be_hidden()
    page.go_back()
    expect(headline).not_to_have_text(strict)


def test_an_untrained_configuration_trains_on_request_and_stays_selected_on_errors(app, page):
    page.goto(f"{app}/explore?dataset=farm&bands=green&bands=nir&level=1")
    expect(page.get_by_text(re.compile(r"About \d+ (s|min) on this machine"))).to_be_visible()
    page.get_by_role("button", name="Train it now").click()
    frame = map_frame(page)
    expect(page.get_by_test_id("stMetricValue").first).to_have_text(re.compile(r"[6-9]\d\.\d"))
    frame.evaluate("() => { sceneMap.zoomIn(1, {animate: false}) }")
    view = frame.evaluate(VIEW)
    page.wait_for_url(re.compile("view="))
    go_to(page, "Errors")
    page.reload()
    assert map_frame(page).evaluate(VIEW) == pytest.approx(view, abs=1e-6)
    assert (held(page, "bands"), held(page, "level")) == (["green", "nir"], ["1"])
    expect(page.get_by_role("heading", level=3)).to_contain_text("green + nir at 20 m")


def test_a_shipped_sweep_is_not_swapped_in_silence_and_any_model_can_be_picked(app, home, page):
    shipped = next(sweep for sweep in home.sweeps() if sweep.source == "reference")
    page.goto(f"{app}/explore?dataset=farm&sweep={shipped.id}")
    expect(page.get_by_text("So it cannot be mapped")).to_be_visible()
    assert held(page, "sweep") == [shipped.id]
    page.get_by_role("button", name="Use farm as it is now").click()
    map_frame(page)
    select(page, "Model", "svm")
    page.get_by_text("Training options").click()
    page.get_by_text("Sensor optics", exact=True).click()
    model = page.get_by_role("combobox", name="Model", exact=True)
    expect(model).to_have_value(re.compile("svm, with sensor optics"))
    settle(page)
    page.reload()
    expect(model).to_have_value(re.compile("svm, with sensor optics"))
    expect(page.get_by_role("button", name="Train it now")).to_be_visible()


def test_an_empty_workspace_opens_on_the_demos_error_map(workspace, page):
    with running_app(workspace) as address:
        sign_in(page, address).goto(f"{address}/explore")
        map_frame(page)
        expect(page.get_by_role("heading", level=3)).to_have_text("demo (synthetic): blue + green + red + nir at 0.8 m")
        expect(page.get_by_test_id("stMetricValue").first).to_have_text(re.compile(r"[89]\d\.\d"))
