import re

from playwright.sync_api import expect

from tests.browser.driving import map_frame, select, settle


def test_an_own_sensor_is_priced_checked_and_recommended_and_the_report_opens_offline(app, page, tmp_path):
    page.goto(f"{app}/plan?target=70.0&view=Prices+and+own+sensors")
    select(page, "Sweep", "farm · lite · local · scratch · 40 steps")
    page.get_by_role("textbox", name="Name of your own sensor").fill("*Mine*")
    page.get_by_role("textbox", name="Its bands").fill("665, 840")
    page.get_by_role("spinbutton", name="Its pixel size").fill("25")
    page.get_by_role("button", name="Add sensor").click()
    settle(page)
    select(page, "Your terms for", "*Mine*")
    page.get_by_role("spinbutton", name="Price per").fill("3")
    page.get_by_role("button", name="Save terms").click()
    page.get_by_role("spinbutton", name="Target").fill("70")
    page.get_by_role("tab", name="Sensors", exact=True).click()
    expect(page.get_by_text(re.compile(r"Candidates, cheapest first: .*\*Mine\*"))).to_be_visible()
    select(page, "Sensor to check", "*Mine*")
    page.get_by_role("button", name="Check this sensor").click()
    expect(page.get_by_text("Recommended: *Mine* (300 for 100 km²), with red+nir")).to_be_visible()
    map_frame(page)

    with page.expect_download() as download:
        page.get_by_role("button", name="Report").click()
    download.value.save_as(tmp_path / "plan.html")
    page.goto((tmp_path / "plan.html").as_uri())
    expect(page.locator(".verdict")).to_contain_text("Recommended: *Mine*")
    expect(page.locator(".js-plotly-plot:has(.scatterlayer .trace)")).to_have_count(2)
    assert page.locator("img").evaluate("picture => picture.naturalWidth") == 216


def test_every_panel_shows_for_a_shipped_and_a_published_sweep(app, page):
    page.goto(f"{app}/plan")
    for sweep, worth in (
        ("s2glc · lite · reference · scratch · 1000", "they sum to the gain"),
        ("cheng2026-bsinet-shanglin", "need every subset"),
    ):
        select(page, "Sweep", sweep)
        panels = {
            "Bands and pixel size": "Data for one acquisition",
            "Band worth": worth,
            "Transfer": "the fit is off by",
        }
        for tab, text in {**panels, "Assumptions": "bandwise plan", "Sensors": "needs the imagery"}.items():
            page.get_by_role("tab", name=tab, exact=True).click()
            expect(page.get_by_text(text)).to_be_visible()
