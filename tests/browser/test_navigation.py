"""One selection, whole in the address: across pages, reloads, Back, other browsers, renames and deletions."""

import random
import shutil
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from pages.widgets.navigation import PAGES
from tests.browser.driving import go_to, open_link, running_app, select, settle, sign_in
from tests.files import add_farm, write_farm

STEPS = 24
CHOICES = ":is([role=radio], [role=tab], [role=combobox], button[aria-pressed]):not(:disabled):visible"
# What a page shows of its state: its headings, scores and messages, its controls' values, and where its map is.
VIEW = """() => {
    const all = (what) => [...document.querySelectorAll(`:is(.stMain, .stSidebar) :is(${what})`)]
        .filter((each) => !each.closest(".st-key-notices, .st-key-tray-bar") && each.checkVisibility());
    const map = document.querySelector("iframe[title*=folium]")?.contentWindow?.sceneMap;
    return {
        texts: all("h1, h2, h3, .stMetric, [role=alert], .map-legend").map((each) => each.innerText),
        chosen: all("[aria-checked=true], [aria-selected=true], [aria-pressed=true]").map((each) => each.innerText),
        inputs: all("input, textarea").map((each) => [each.ariaLabel, each.checked, each.value]),
        map: map && new URLSearchParams(location.search).has("view") ? Math.round(map.getZoom()) : Boolean(map),
    };
}"""


@pytest.fixture
def own_app(swept, workspace, page, tmp_path):
    """An app of its own, since its datasets are renamed and deleted: the swept farm, and two with a run or none."""
    shutil.copytree(swept[0].root, workspace.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("jobs"))
    add_farm(workspace, write_farm(tmp_path / "acre"), "acre").train(model="svm", steps=200)
    add_farm(workspace, write_farm(tmp_path / "plot", classes=3), "plot", positive=())
    with running_app(workspace) as address:
        sign_in(page, address)
        yield address


def query_of(page):
    return parse_qs(urlsplit(page.url).query)


def assert_same_view(page, other, story):
    deadline = time.monotonic() + 60
    while (ours := page.evaluate(VIEW)) != (theirs := other.evaluate(VIEW)) and time.monotonic() < deadline:
        page.wait_for_timeout(200)
    assert ours == theirs, (story, page.url)
    assert not other.get_by_test_id("stException").count(), (story, page.url)


def make_a_choice(page, rng):
    controls = page.locator(":is(.stMain, .stSidebar)").locator(CHOICES)
    if not (count := controls.count()):
        return "nothing to choose"
    control = controls.nth(rng.randrange(count))
    name = control.get_attribute("aria-label") or control.inner_text()
    is_list = control.get_attribute("role") == "combobox"
    control.click()
    if is_list:
        options = page.get_by_role("option")
        options.first.wait_for()
        options.nth(rng.randrange(min(options.count(), 4))).click()
        page.keyboard.press("Escape")
    return f"choose {name}"


def rename_or_delete(page, rng, action):
    go_to(page, "Data")
    page.get_by_role("tab", name="Your datasets").click()
    page.get_by_role("button", name=action).first.click()
    if action == "Rename":
        page.get_by_label("New name").fill(f"<b>land</b> {rng.randrange(100)}")
    page.get_by_role("button", name=f"{action} it").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    return action


def test_wherever_a_user_wanders_the_address_shows_the_same_in_a_fresh_browser(own_app, browser, page):
    rng, story = random.Random(14), []
    titles = rng.sample([each.title for each in PAGES.values()], len(PAGES))
    open_link(page, f"{own_app}/explore?dataset=farm")
    for step in range(STEPS):
        if action := {STEPS // 2: "Rename", STEPS - 3: "Delete"}.get(step):
            story.append(rename_or_delete(page, rng, action))
        elif step % 7 == 6:
            page.go_back()
            story.append("Back")
        elif step % 5 in (1, 3):
            story.append(titles.pop())
            go_to(page, story[-1])
        else:
            story.append(make_a_choice(page, rng))
        settle(page)
        with browser.new_page(viewport=page.viewport_size) as fresh:
            open_link(sign_in(fresh, own_app), page.url)
            assert_same_view(page, fresh, story)


def test_the_selection_follows_the_user_and_back_undoes_one_step(own_app, workspace, swept, page):
    open_link(page, f"{own_app}/explore?dataset=farm&bands=red&bands=nir&level=1")
    chosen = {"dataset": ["farm"], "sweep": [swept[1].id], "bands": ["red", "nir"], "level": ["1"]}
    for title in ("Errors", "Results", "Iso-IoU", "Plan", "Predict", "Explore"):
        go_to(page, title)
        page.wait_for_url(lambda url: "dataset=" in url)
        assert chosen.items() <= query_of(page).items(), title

    page.get_by_role("radio", name="40 m").click()
    page.wait_for_url(lambda url: "level=2" in url)
    select(page, "Dataset", "acre")
    page.wait_for_url(lambda url: "dataset=acre" in url)
    for size in ("40 m", "20 m"):
        page.go_back()
        settle(page)
        expect(page.get_by_role("radio", name=size).first).to_be_checked()
        expect(page.get_by_role("combobox", name="Dataset").first).to_have_value("farm")

    link = page.url
    workspace.rename("farm", "field")
    workspace.rename("plot", "farm")
    open_link(page, link)
    expect(page.get_by_role("combobox", name="Dataset").first).to_have_value("field")
    workspace.delete("field")
    open_link(page, link)
    expect(page.get_by_role("alert").filter(has_text="names something that is not here").first).to_be_visible()
