import shutil

import pytest
from playwright.sync_api import expect

from bandwise import Workspace
from tests.browser.driving import chromium, find_chromium, running_app, sign_in
from tests.conftest import cancel_all, skip_or_fail

# Long, since the app's jobs give way to the tests that run beside them.
expect.set_options(timeout=180_000)


def pytest_collection_modifyitems(items):
    """A test that fails is tried once more, since a click can fall into a redraw. The summary counts such reruns."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.flaky(reruns=1))


@pytest.fixture(scope="session")
def browser():
    if not find_chromium():
        skip_or_fail("needs chromium on PATH, or its path in BANDWISE_CHROMIUM")
    with chromium() as started:
        yield started


@pytest.fixture(scope="session")
def home(swept, tmp_path_factory):
    """The app's own copy of the swept workspace, without what other tests have left there."""
    folder, others = tmp_path_factory.mktemp("app") / "home", shutil.ignore_patterns("previews", "jobs")
    workspace = Workspace(shutil.copytree(swept[0].root, folder, ignore=others))
    yield workspace
    cancel_all(workspace)


@pytest.fixture(scope="session")
def app(browser, home):
    with running_app(home) as address:
        yield address


@pytest.fixture
def page(browser, app, home):
    """Any test fails if its page asks another host for anything, or shows or throws an exception.

    It begins with an empty tray, whatever jobs earlier tests have left in the workspace that they share.
    """
    cancel_all(home)
    for job in home.jobs():
        home.dismiss(job.id)
    opened, faults = sign_in(browser.new_page(viewport={"width": 1440, "height": 1000}), app), []
    opened.set_default_timeout(180_000)
    local = ("http://127.0.0.1:", "data:", "blob:", "file:")
    opened.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    opened.on("pageerror", lambda error: faults.append(error.message))
    yield opened
    faults += opened.get_by_test_id("stException").all_inner_texts()
    opened.close()
    assert faults == []
