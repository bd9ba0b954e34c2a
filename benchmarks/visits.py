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
from pages.widgets.navigation import FIRST, PAGES
from tests.browser.driving import map_frame, open_link, running_app, settle, sign_in
from tests.files import wait_until

ROUNDS = 3
CONTENT = "[data-testid=stMain] [data-testid=stElementContainer] :is(h3, p)"
# From following a link until the new page shows something of its own, and until its script has ended.
VISIT = """([path, content]) => new Promise((resolve) => {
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
    history.pushState({}, "", `/${path}${location.search}`);
    dispatchEvent(new PopStateEvent("popstate"));
})"""


def time_start(browser: Browser, workspace: Workspace) -> dict[str, str]:
    """Time Home, and a link to a stored run's map, from the command with an empty browser cache: medians of three."""
    waits = {
        "Home": ("", lambda page: page.wait_for_selector(".stMain h2")),
        "A stored run's map": ("explore", map_frame),
    }
    cells = {}
    for name, (path, wait) in waits.items():
        times = []
        for _ in range(ROUNDS):
            with _page(browser) as page:
                start = time.perf_counter()
                with running_app(workspace) as address:
                    sign_in(page, address).goto(f"{address}/{path}", wait_until="commit")
                    wait(page)
                    times.append(time.perf_counter() - start)
        cells[name] = f"{median(times):.1f} s"
    return cells


def time_pages(browser: Browser, workspace: Workspace, busy: bool = False) -> dict[str, str]:
    """Time each page: the first visit's paint, then the medians of later paints and of the time until it is whole."""
    page, cells = _page(browser), {}
    with running_app(workspace) as address:
        sign_in(page, address).goto(f"{address}/explore")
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
                for name, each in PAGES.items():
                    times[each.title].append(page.evaluate(VISIT, ["" if name == FIRST else name, CONTENT]))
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
        open_link(sign_in(other, address), f"{address}/{name}")
    wait_until(lambda: workspace.jobs()[0].status.done)
    try:
        yield
        assert next(each for each in workspace.jobs() if each.id == job.id).is_active, "The sweep ended too soon."
    finally:
        workspace.cancel(job.id)
        for other in others:
            other.close()
