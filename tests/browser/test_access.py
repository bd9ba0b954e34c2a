import http.client
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import psutil
import pytest
from playwright.sync_api import expect

from bandwise import APP_FOLDER
from tests.browser.driving import TOKEN, free_port, layer_url, map_frame, running_app
from tests.files import bandwise, wait_until

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


def status(address, path, token=TOKEN, **headers):
    if token:
        headers["Cookie"] = f"bandwise-{urlsplit('//' + headers.get('Host', urlsplit(address).netloc)).port}={token}"
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=30)
    connection.request("GET", path, headers=headers)
    return connection.getresponse().status


def test_the_app_listens_on_loopback_only_and_refuses_other_hosts_and_sites(app):
    port = urlsplit(app).port
    assert [
        each.laddr.ip
        for each in psutil.net_connections()
        if each.laddr and each.laddr.port == port and each.status == "LISTEN"
    ] == ["127.0.0.1"]
    assert status(app, "/", Host="localhost:9000") == 200 and status(app, "/_stcore/stream", **UPGRADE) == 101
    for path in ("/", "/vendor/plotly.min.js", "/_stcore/health"):
        assert status(app, path, Host="elsewhere.example") == 400
    for header in ({"Host": "elsewhere.example"}, {"Origin": "http://localhost:1"}):
        assert status(app, "/_stcore/stream", **UPGRADE, **header) == 403


def test_layers_are_served_by_their_registered_id_alone(app, page):
    page.goto(f"{app}/explore?dataset=farm")
    path = urlsplit(layer_url(map_frame(page))).path
    assert status(app, path) == 200
    name = path.removesuffix(".png")
    for other in (
        "/layers/0123456789ab.png",
        "/layers/workspace.duckdb.png",
        "/layers/../1/1/1.png",
        f"{name}/1/1/1.png",
        f"{name}/99/x/1.png",
        "/vendor/leaflet/../__init__.py",
    ):
        assert status(app, other) in (400, 404)


def test_pages_and_routes_need_the_token(app, page):
    page.goto(f"{app}/explore?dataset=farm")
    layer = urlsplit(layer_url(map_frame(page))).path
    paths = "/", "/plan", "/_stcore/health", "/vendor/plotly.min.js", layer, "/?token=", "/?token=no", "/?token=%C3%A9"
    for token in (None, "x" * len(TOKEN)):
        assert {status(app, path, token) for path in paths} == {401}
        assert status(app, "/_stcore/stream", token, **UPGRADE) == 403


def test_another_browser_is_asked_for_the_token_and_goes_on_to_its_link(app, browser):
    with browser.new_page() as page:
        page.goto(f"{app}/results?results_tab=SQL&note=%22%3E%3Cb%3Ex")
        assert not page.locator("b").count()
        for token in ("wrong", TOKEN):
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Open").click()
        expect(page.get_by_role("tab", name="SQL")).to_have_attribute("aria-selected", "true")
        assert TOKEN not in page.url


@pytest.mark.parametrize(
    "command", [["bandwise.cli", "app", "--port"], ["streamlit", "run", "app.py", "--server.port"]]
)
def test_by_default_the_app_draws_a_token_and_opens_it_where_other_users_cannot_read(command, home, browser, tmp_path):
    told, opener = tmp_path / "told", tmp_path / "opener.py"
    opener.write_text(f"import sys; open({str(told)!r}, 'w').write(sys.argv[1])")
    environment = os.environ | {
        "BANDWISE_HOME": str(home.root),
        "BANDWISE_TOKEN": "",
        "HOME": str(tmp_path),
        "BROWSER": f"{sys.executable} {opener} %s",
        "STREAMLIT_SERVER_HEADLESS": "false",
    }
    started = [sys.executable, "-m", *command, str(free_port())]
    with subprocess.Popen(started, env=environment, cwd=APP_FOLDER, stdout=subprocess.PIPE, text=True) as process:
        try:
            app, token = next(line for line in process.stdout if "?token=" in line).split()[-1].split("/?token=")
            wait_until(lambda: told.exists() and told.read_text())
            folder = Path(url2pathname(urlsplit(told.read_text()).path)).parent
            assert token not in told.read_text() + " ".join(psutil.Process(process.pid).cmdline())
            assert folder.stat().st_mode & 0o077 == 0
            with browser.new_page() as page:
                page.goto(told.read_text(), wait_until="commit")
                page.wait_for_url(f"{app}/", wait_until="commit", timeout=180_000)
                assert page.request.get(f"{app}/plan").status == 200
            assert status(app, "/plan", None) == 401
        finally:
            process.terminate()
    assert not folder.exists()


def test_beyond_loopback_the_app_answers_to_its_own_names(home):
    with running_app(home, "--host", "0.0.0.0", "--name", "gpu.example") as app:
        answers = [status(app, f"/?token={TOKEN}", None, Host=host) for host in ("gpu.example", "elsewhere.example")]
        assert answers == [303, 400] and status(app, "/", None, Host="gpu.example") == 401


def test_a_weak_token_and_a_busy_port_are_refused(app, monkeypatch):
    assert "Choose another --port" in bandwise("app", "--port", urlsplit(app).port).err
    monkeypatch.setenv("BANDWISE_TOKEN", "1234")
    assert "16 or more" in bandwise("app", "--host", "0.0.0.0").err
