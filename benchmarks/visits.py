"""Time how long each page takes to appear, in Chromium."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from urllib.parse import urlsplit

import psutil
from playwright.sync_api import Browser, Page

from bandwise import SweepRequest, Workspace
from benchmarks.measuring import resident_gigabytes
from pages.widgets.navigation import PAGES
from tests.browser.driving import map_frame, running_app, settle, sign_in
from tests.files import wait_until

ROUNDS = 3
CONTENT = "[data-testid=stMain] [data-testid=stElementContainer] :is(h3, p)"
# From the click until the new page shows something of its own, and until its script has ended.
VISIT = """([title, content]) => new Promise((resolve) => {
    const links = [...document.querySelectorAll("[data-testid=stTopNavLink]")];
    const app = document.querySelector("[data-testid=stApp]"), start = performance.now();
    const texts = () => [...document.querySelectorAll(content)].map((each) => each.textContent);
    const before = new Set(texts());
    let began = false, painted = 0;
    new MutationObserver(() => { began = true }).observe(app, {attributeFilter: ["data-test-script-state"]});
    (function look() {
        const seconds = (performance.now() - start) / 1000;
        const ended = began && app.dataset.testScriptState === "notRunning";
        if (began && !painted && (ended || texts().some((text) => !before.has(text)))) painted = seconds;
        if (ended) resolve([painted, seconds]); else requestAnimationFrame(look);
    })();
    links.find((each) => each.textContent.endsWith(title)).click();
})"""


def time_start(browser: Browser, workspace: Workspace) -> dict[str, str]:
    """Time the first page from the command, with an empty browser cache, as the medians of three starts."""
    painted, mapped = [], []
    for _ in range(ROUNDS):
        page, start = _page(browser), time.perf_counter()
        with running_app(workspace) as address:
            sign_in(page, address).goto(address)
            page.wait_for_function("document.querySelector('[data-testid=stMain] h3')", polling=20)
            painted.append(time.perf_counter() - start)
            map_frame(page)
            mapped.append(time.perf_counter() - start)
        page.close()
    return {"The first page's heading": f"{median(painted):.1f} s", "Its map": f"{median(mapped):.1f} s"}


def time_pages(browser: Browser, workspace: Workspace, busy: bool = False) -> dict[str, str]:
    """Time each page: the first visit's paint, then the medians of later paints and of the time until it is whole."""
    page, cells = _page(browser), {}
    with running_app(workspace) as address:
        sign_in(page, address).goto(address)
        map_frame(page)
        server = next(
            each.pid
            for each in psutil.net_connections()
            if each.status == "LISTEN" and each.laddr and each.laddr.port == urlsplit(address).port
        )
        times: dict[str, list[list[float]]] = {each.title: [] for each in PAGES.values()}
        peak = 0.0
        with _company(browser, workspace, address, busy):
            for _ in range(1 + ROUNDS):
                for title, found in times.items():
                    found.append(page.evaluate(VISIT, [title, CONTENT]))
                    if title == "Crops":
                        page.wait_for_selector(".map-legend")
                    settle(page)
                    page.wait_for_timeout(700)
                    peak = max(peak, resident_gigabytes(server or 0, children=False))
    page.close()
    for title, ((first, _), *later) in times.items():
        cells[title] = (
            f"{first:.2f}; {median(paint for paint, _ in later):.2f}, {median(whole for _, whole in later):.2f} s"
        )
    return {**cells, "The app's memory": f"{peak:.2f} GB"}


def _page(browser: Browser) -> Page:
    page = browser.new_page(viewport={"width": 1600, "height": 900})
    page.set_default_timeout(180_000)
    return page


@contextmanager
def _company(browser: Browser, workspace: Workspace, address: str, busy: bool) -> Iterator[None]:
    """If `busy`, open four more browsers and start a sweep as the app would."""
    if not busy:
        yield
        return
    job = workspace.submit(SweepRequest(dataset="farm", steps=150, seed=(1, 2, 3, 4)))
    others = [_page(browser) for _ in range(4)]
    for other, name in zip(others, ("sweeps", "sweeps", "errors", "plan"), strict=True):
        sign_in(other, address).goto(f"{address}/{name}")
        other.get_by_role("link", name="Next: ").wait_for()
    wait_until(lambda: workspace.jobs()[0].status.done)
    try:
        yield
        assert next(each for each in workspace.jobs() if each.id == job.id).is_active, "The sweep ended too soon."
    finally:
        workspace.cancel(job.id)
        for other in others:
            other.close()
