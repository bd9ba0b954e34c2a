import re

from playwright.sync_api import expect

from tests.browser.driving import map_frame, select, settle


def enter(page, label, text, button):
    page.get_by_role("textbox", name=label).fill(text)
    page.get_by_role("button", name=button, exact=True).click()
    settle(page)


def test_an_own_sensor_is_priced_checked_and_recommended_and_the_report_opens_offline(app, home, swept, page, tmp_path):
    def stored():
        return {sensor.name: sensor for sensor in home.sensors}.get("*Mine*")

    page.goto(f"{app}/plan?sweep={swept[1].id}&target=70.0&plan_tab=Prices+and+own+sensors")
    enter(page, "Currency", "US$", "Set currency")
    enter(page, "Name", "*Mine*", "Add sensor")
    expect(page.get_by_role("alert").filter(has_text="needs at least one band and a pixel size")).to_be_visible()
    for band in ("red (660", "nir (833"):
        select(page, "Bands", band)
        page.keyboard.press("Escape")
    page.get_by_role("textbox", name="Price per").fill("0")
    enter(page, "Pixel size", "50", "Add sensor")
    enter(page, "Pixel size", "25", "Save")
    expect(page.get_by_role("textbox", name="Price per km², US$")).to_have_value("0")
    enter(page, "Price per", "3,5", "Save")
    expect(page.get_by_role("alert").filter(has_text="Nothing was saved")).to_be_visible()
    assert (stored().bands, stored().pixel_m, stored().price_per_km2) == (("red", "nir"), 25, 0)
    enter(page, "Price per", "3", "Save")
    page.get_by_role("tab", name="Sensors", exact=True).click()
    expect(page.get_by_text(re.compile(r"Candidates, cheapest first: .*\*Mine\*"))).to_be_visible()
    select(page, "Sensor to check", "*Mine*")
    page.get_by_role("button", name="Check this sensor").click()
    page.get_by_role("button", name="Jobs").click()
    expect(page.locator(".st-key-tray-list").get_by_text("Check of *Mine*")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_text("Recommended: *Mine* (300 US$ for 100 km²), with red + nir")).to_be_visible()
    map_frame(page)

    with page.expect_download() as download:
        page.get_by_role("button", name="Report").click()
    download.value.save_as(tmp_path / "plan.html")
    page.get_by_role("tab", name="Prices and own sensors").click()
    page.get_by_test_id("stPopoverButton").filter(has_text="Remove").click()
    page.get_by_role("button", name="Remove *Mine*").click()
    expect(page.get_by_role("button", name="Add sensor")).to_be_visible()
    assert stored() is None

    page.goto((tmp_path / "plan.html").as_uri())
    expect(page.locator(".verdict")).to_contain_text("Recommended: *Mine*")
    expect(page.locator(".js-plotly-plot:has(.scatterlayer .trace)")).to_have_count(2)
    assert page.locator("img").evaluate("picture => picture.naturalWidth") == 216


def test_every_panel_shows_for_a_shipped_and_a_published_sweep(app, page):
    page.goto(f"{app}/plan?dataset=farm")
    for sweep, worth in (
        ("s2glc: lite, 1000 steps", "they sum to the gain"),
        ("shanglin: bsinet", "needs every subset"),
    ):
        select(page, "Sweep", sweep)
        panels = {
            "Subsets": "Data for one acquisition",
            "Band worth": worth,
            "Other land": "the fit is off by",
        }
        for tab, text in {**panels, "Assumptions": "Costs are for one season", "Sensors": "needs the imagery"}.items():
            page.get_by_role("tab", name=tab, exact=True).click()
            expect(page.get_by_text(text)).to_be_visible()
            assert not re.search(r"bandwise plan|--[a-z]|standing", page.get_by_role("tabpanel").inner_text())
