import re
from pathlib import Path

from playwright.sync_api import expect
from pyarrow import parquet

from tests.browser.driving import map_frame, settle


def test_results_opens_on_the_shipped_sweep_and_every_tab_shows(app, page):
    page.goto(f"{app}/results")
    expect(page.get_by_role("combobox", name="Sweep")).to_have_value(re.compile("s2glc · lite · reference"))
    expect(page.locator(".heatmap-label")).to_have_count(45)
    for tab, text in (
        ("Leaderboard", "does not reproduce"),
        ("Published tables", "doi:10.3390"),
        ("Runs", "Select a row"),
    ):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_text(text)).to_be_visible()


def test_a_query_downloads_and_a_write_is_refused(app, page):
    page.goto(f"{app}/results?tab=SQL")
    query = page.get_by_role("textbox", name="Query")
    query.fill("SELECT '=1+1' AS text, max(iou) AS iou FROM results WHERE dataset = 'shanglin'")
    page.get_by_role("button", name="Run query").click()
    expect(page.get_by_text("1 row", exact=True)).to_be_visible()
    settle(page)
    saved = {}
    for kind in ("CSV", "Parquet"):
        with page.expect_download() as download:
            page.get_by_test_id("stDownloadButton").get_by_role("button", name=kind).click()
        saved[kind] = Path(download.value.path())
    assert saved["CSV"].read_text("utf-8-sig") == "text,iou\n'=1+1,85.78\n"
    assert parquet.read_table(saved["Parquet"]).to_pylist() == [{"text": "=1+1", "iou": 85.78}]
    query.fill("DROP TABLE runs")
    page.get_by_role("button", name="Run query").click()
    expect(page.get_by_text("write exactly one SELECT")).to_be_visible()


def test_a_local_row_opens_in_explore(app, page):
    page.goto(f"{app}/results?tab=Runs&only_dataset=farm&only_level=2&only_bands=nir")
    grid = page.get_by_test_id("stDataFrame")
    expect(grid).to_be_visible()
    settle(page)
    grid.click(position={"x": 16, "y": 35 * 2.5})
    page.get_by_role("link", name="Open in Explore").click()
    map_frame(page)
    expect(page.get_by_role("heading", level=3)).to_have_text("farm · red+nir at level 2 · 40 m")


def test_a_crop_run_shows_in_every_tab(app, home, page):
    dataset = next(sweep.dataset for sweep in home.sweeps() if sweep.samples)
    page.goto(f"{app}/results?only_dataset={dataset}")
    expect(page.locator(".heatmap-label").first).to_be_visible()
    for tab, text in (
        ("Leaderboard", "samples, with its 95 %"),
        ("Crops", "Held-out accuracy"),
        ("Runs", "Select a row"),
    ):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_text(text)).to_be_visible()
    settle(page)
    page.get_by_test_id("stDataFrame").filter(visible=True).click(position={"x": 16, "y": 35 * 1.5})
    expect(page.get_by_text("on held-out samples.").filter(visible=True)).to_be_visible()
