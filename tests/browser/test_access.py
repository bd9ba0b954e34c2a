import http.client
from urllib.parse import urlsplit

import psutil
from starlette.requests import HTTPConnection

from pages.gate import Gate
from tests.browser.driving import layer_url, map_frame, running_app
from tests.files import bandwise

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


def status(address, path, **headers):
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
    page.goto(app)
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


def test_beyond_loopback_pages_and_routes_need_the_token(home, page):
    with running_app(home, "--host", "0.0.0.0", "--name", "gpu.example") as address:
        app, token = address.split("/?token=")
        for path in ("/", "/plan", "/_stcore/health", "/vendor/plotly.min.js", "/?token=wrong", "/?token=%C3%A9"):
            assert status(app, path) == 401
        assert status(app, "/_stcore/stream", **UPGRADE) == 403
        assert [status(app, f"/?token={token}", Host=host) for host in ("gpu.example", "elsewhere.example")] == [
            303,
            400,
        ]
        page.goto(address)
        assert status(app, urlsplit(layer_url(map_frame(page))).path) == 401
        assert token not in page.url


def test_without_a_token_no_other_interface_is_answered():
    def answer(interface):
        scope = {"type": "http", "headers": [(b"host", b"localhost")], "server": (interface, 8501)}
        return Gate(None)._answer(HTTPConnection(scope))

    assert answer("127.0.0.1") is None and answer("192.0.2.7").status_code == 403


def test_a_weak_token_and_a_busy_port_are_refused(app, monkeypatch):
    assert "Choose another --port" in bandwise("app", "--port", urlsplit(app).port).err
    monkeypatch.setenv("BANDWISE_TOKEN", "1234")
    assert "16 or more" in bandwise("app", "--host", "0.0.0.0").err
