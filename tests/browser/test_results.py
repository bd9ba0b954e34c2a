import re
from pathlib import Path

from playwright.sync_api import expect
from pyarrow import parquet

from tests.browser.driving import map_frame, select, settle

ROW = 35


def open_row(page, number):
    settle(page)
    page.get_by_test_id("stDataFrame").filter(visible=True).first.click(position={"x": 35, "y": ROW * (number + 0.5)})
    return page.get_by_role("dialog")


def close(page):
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("results_run"))


def test_a_shipped_sweep_and_every_tab_show_and_its_runs_open(app, home, page):
    page.goto(f"{app}/results?sweep={home.sweep('s2glc').id}")
    expect(page.get_by_role("combobox", name="Sweep")).to_have_value(re.compile("s2glc: lite.*shipped"))
    expect(page.locator(".heatmap-label")).to_have_count(45)
    expect(page.get_by_role("combobox", name="Number of bands")).to_have_count(0)
    settle(page)
    page.locator(".heatmap-label").last.click(force=True)
    expect(page.get_by_role("dialog")).to_contain_text("blue + green + red + nir at 40 m")
    expect(page.get_by_role("dialog")).to_contain_text("shipped runs come without imagery")
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    for tab, text in (
        ("Leaderboard", "does not reproduce"),
        ("Published tables", "doi:10.3390"),
        ("Runs", "different conventions"),
    ):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_text(text)).to_be_visible()


def test_a_query_downloads_and_a_write_is_refused(app, page):
    page.goto(f"{app}/results?results_tab=SQL")
    query = page.get_by_role("textbox", name="Query")
    query.fill("SELECT '=1+1' AS text, max(iou) AS iou FROM results WHERE dataset = 'shanglin'")
    page.get_by_role("button", name="Run query").click()
    expect(page.get_by_text("1 row", exact=True)).to_be_visible()
    settle(page)
    assert "sql=SELECT+%27%3D1%2B1" in page.url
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
    query.fill("SELECT iou, run_id FROM results WHERE dataset = 'shanglin' AND model = 'bsinet' AND level = 2")
    page.get_by_role("button", name="Run query").click()
    expect(page.get_by_role("combobox", name="Open a run")).to_be_visible()
    expect(open_row(page, 1)).to_contain_text("shanglin: bsinet")


def test_home_leads_to_the_next_step_and_a_local_row_to_explore(app, home, page):
    page.goto(app)
    card = page.locator(".st-key-card-farm")
    expect(card).to_contain_text("for a map of one class everywhere")
    picture = re.search(r'url\("?([^")]+)', card.get_by_role("img", name="Errors on").get_attribute("style"))[1]
    assert page.request.get(app + picture).body().startswith(b"\x89PNG")
    card.get_by_test_id("stBaseButton-primary").click()
    expect(page).to_have_url(re.compile(r"/\w+\?.*dataset=farm"))

    page.goto(f"{app}/results?results_tab=Runs&only_dataset=farm&only_size=40&only_bands=nir")
    expect(page.get_by_text("different conventions")).to_be_visible()
    select(page, "Open a run", "green + red + nir at 40 m (farm: lite, 40 steps)")
    expect(page.get_by_role("dialog")).to_contain_text("Open in Explore")
    close(page)
    page.get_by_role("combobox", name="Number of bands").click()
    page.get_by_role("option", name="2", exact=True).click()
    page.keyboard.press("Escape")
    expect(page).to_have_url(re.compile("only_band_count=2"))
    open_row(page, 1).get_by_role("link", name="Open in Explore").click()
    map_frame(page)
    expect(page.get_by_role("heading", name="red + nir at 40 m")).to_be_visible()
    expect(page).to_have_url(re.compile("/explore\\?bands=red&bands=nir&dataset=farm&level=2"))


def test_a_crop_run_shows_in_every_tab(app, home, page):
    sweep = next(sweep for sweep in home.sweeps() if sweep.samples and sweep.source == "reference")
    page.goto(f"{app}/results?sweep={sweep.id}&only_dataset=reference:{sweep.dataset}")
    expect(page.locator(".heatmap-label").first).to_be_visible()
    for tab, text in (
        ("Leaderboard", "samples, with its 95 %"),
        ("Crops", "Held-out accuracy"),
        ("Runs", "different conventions"),
    ):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_text(text)).to_be_visible()
    expect(open_row(page, 1)).to_contain_text("on held-out samples.")
