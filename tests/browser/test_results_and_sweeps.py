import re
from pathlib import Path

from playwright.sync_api import expect
from pyarrow import parquet

from bandwise.experiments import jobs
from tests.browser.driving import map_frame, settle
from tests.files import wait_until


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


def test_a_sweep_outlives_its_tab_and_can_be_cancelled_from_another(app, home, browser, page):
    first = browser.new_page()
    first.goto(f"{app}/sweeps?dataset=farm&steps=50000&subsets=nir&levels=0&protocol=scratch")
    expect(first.get_by_text(re.compile(r"1 run to train: about \d+ min and 1 MB of disk"))).to_be_visible()
    first.get_by_role("button", name="Start sweep").click()
    expect(first.get_by_role("button", name="Cancel")).to_be_visible()
    first.close()

    page.goto(f"{app}/sweeps?dataset=farm")
    expect(page.get_by_text(re.compile(r"0 of 1 run, about .* left"))).to_be_visible()
    expect(page.get_by_role("heading", name="Learning curves")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("cancelled")).to_be_visible()
    wait_until(lambda: jobs.listing(home)[0].process() is None)
