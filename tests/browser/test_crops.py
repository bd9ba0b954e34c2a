from playwright.sync_api import expect

from tests.browser.driving import any_map_frame, select, settle
from tests.seasons import toy_season, toy_table, write_season


def test_the_demo_maps_itself_and_every_tab_shows(app, home, page):
    page.goto(f"{app}/crops")
    frame = any_map_frame(page)
    frame.wait_for_selector(".Crops .leaflet-tile-loaded")
    expect(page.get_by_text("Synthetic data").first).to_be_visible()
    expect(page.get_by_text("Not cropland:")).to_be_visible()
    expect(page.get_by_text("Adjusted to")).to_have_count(0)
    with page.expect_download() as points:
        page.get_by_role("button", name="Points to label").click()
    assert points.value.path().read_text().startswith("point,lon,lat,label")
    page.get_by_text("The samples are a probability sample").click()
    expect(page.get_by_text("Adjusted to the shares")).to_be_visible()
    select(page, "Layer", "Cropland errors")
    expect(page.locator(".map-legend")).to_contain_text("false negative")
    assert "model=svm-forest" in page.get_by_role("link", name="Errors, to").get_attribute("href")
    for tab, text in (
        ("Accuracy", "truth in rows"),
        ("Samples", "Semivariance"),
        ("Through the season", "farthest from 0"),
    ):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_text(text)).to_be_visible()
    assert "classes.tif" not in [preview.map.path.name for preview in home.previews()]


def test_own_files_go_to_a_map_and_an_experiment_with_labels_as_text(app, page, tmp_path):
    values, kinds = toy_season(noise=1100)
    label = "<b>x</b>`${1}`"
    toy_table(values, kinds, 120).replace({"grass": label}).to_csv(tmp_path / "mine.csv", index=False)
    page.goto(f"{app}/crops?crop_data=Your+files")
    for name, path in (("Samples", tmp_path / "mine.csv"), ("Time series", write_season(tmp_path / "images", values))):
        page.get_by_role("textbox", name=name, exact=True).fill(str(path))
        page.keyboard.press("Enter")
        settle(page)
    for crop in ("maize", "wheat"):
        select(page, "Crops", crop)
    page.keyboard.press("Escape")
    expect(page.get_by_text("Other crops: rice")).to_be_visible()
    expect(page.get_by_role("button", name="Make the map")).to_have_count(0)
    page.get_by_role("button", name="Sort them this way").click()
    page.get_by_role("button", name="Make the map").click()
    frame = any_map_frame(page)
    frame.wait_for_selector(".mark")
    expect(page.locator(".map-legend")).to_contain_text("other crops")
    said = frame.evaluate("Object.values(sceneMap._layers).map((each) => each.getTooltip()?.getContent().textContent)")
    assert any(text and text.startswith(f"{label}, mapped as") for text in said)
    page.get_by_role("tab", name="Experiments").click()
    page.get_by_role("button", name="Run the experiment").click()
    expect(page.get_by_text("svm-forest against forest")).to_be_visible()
