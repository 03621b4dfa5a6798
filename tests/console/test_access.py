"""Hazard 18, on a server that each test starts for itself."""

import http.client
from urllib.parse import urlsplit

import pytest

from trocar.console import access, console_server, page_server
from trocar.console.server import bind
from trocar.core.errors import InputError

UPGRADE = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def fetch(address, path="", method="GET", body=None, **headers):
    """A relative `path` follows the token. The connection always goes to the test's own server."""
    site = urlsplit(address)
    connection = http.client.HTTPConnection(site.hostname, site.port, timeout=30)
    connection.request(method, path if path.startswith("/") else site.path + path, body, headers)
    response = connection.getresponse()
    response.text = "" if response.status == 101 else response.read().decode()
    connection.close()
    return response


def origin_of(address):
    return f"http://{urlsplit(address).netloc}"


def test_it_listens_on_loopback_only():
    with bind(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_its_own_page_is_admitted_under_both_names(serve, toy):
    address = serve(toy)
    local = f"localhost:{urlsplit(address).port}"
    assert fetch(address).status == fetch(address, "static/console.js", Host=local).status == 200
    assert fetch(address, "live", Origin=origin_of(address), **UPGRADE).status == 101
    assert fetch(address, "live", Host=local, Origin=f"http://{local}", **UPGRADE).status == 101


@pytest.mark.parametrize("host", ["other.invalid:{port}", "localhost.other.invalid:{port}", "127.0.0.1", ""])
def test_another_host_is_refused(serve, toy, host):
    address = serve(toy)
    host = host.format(port=urlsplit(address).port)
    assert fetch(address, Host=host).status == 403
    assert fetch(address, "live", Host=host, Origin=f"http://{host}", **UPGRADE).status == 403


@pytest.mark.parametrize("origin", ["http://other.invalid", "null", "http://127.0.0.1", "{own}0"])
def test_another_origin_is_refused(serve, toy, origin):
    address = serve(toy)
    origin = origin.format(own=origin_of(address))
    assert fetch(address, Origin=origin).status == 403
    assert fetch(address, "live", Origin=origin, **UPGRADE).status == 403


def test_a_websocket_without_an_origin_is_refused(serve, toy):
    assert fetch(serve(toy), "live", **UPGRADE).status == 403


def test_nothing_is_served_without_this_launchs_token(serve, toy):
    address, earlier = serve(toy), serve(None)
    token = urlsplit(address).path
    for prefix in ["/", urlsplit(earlier).path, token[:-2] + "/", "/%C3%A9/"]:
        for path in ["", "static/console.js"]:
            refusal = fetch(address, prefix + path)
            assert refusal.status == 403
            assert token.strip("/") not in refusal.text
        assert fetch(address, prefix + "live", Origin=origin_of(address), **UPGRADE).status == 403


def test_the_address_on_the_browsers_command_line_works_once(serve, toy):
    address = serve(toy)
    ticket, token = access.single_use(address), urlsplit(address).path
    assert token.strip("/") not in ticket
    assert fetch(ticket).getheader("Location") == token
    assert fetch(ticket).status == fetch(address, "/").status == 403


def test_only_the_pages_own_files_are_served(serve, toy):
    address = serve(toy)
    for path in ["access.py", "static/../access.py", "static/%2e%2e/access.py", "static/"]:
        assert fetch(address, path).status in (403, 404)


def test_fetching_changes_nothing_and_the_page_cannot_be_framed(serve, toy):
    address = serve(toy)
    fetch(address, "live?verb=act&name=enable")
    assert not toy.actions
    assert "frame-ancestors 'none'" in fetch(address).getheader("Content-Security-Policy")


def test_a_stand_alone_page_has_the_same_guard():
    calls = []
    with page_server("none", {"note": calls.append}) as address:
        own = origin_of(address)
        assert fetch(address, "call/note", "POST", "1", Origin="http://other.invalid").status == 403
        assert fetch(address, "call/note", "POST", "2").status == 403
        assert fetch(address, "/call/note", "POST", "3", Origin=own).status == 403
        assert fetch(address, "call/note").status == 405
        assert fetch(address, "call/note", "POST", "{", Origin=own).status == 400
        too_long = f'"{"x" * access.MAX_MESSAGE_BYTES}"'
        assert fetch(address, "call/note", "POST", too_long, Origin=own).status == 413
        assert fetch(address, "call/note", "POST", "[4]", Origin=own).status == 200
    assert calls == [[4]]


def test_a_taken_port_is_explained_and_the_run_is_closed(serve, toy):
    port = urlsplit(serve(None)).port
    with pytest.raises(InputError, match=f"port {port}.*Choose another"), console_server(toy, port=port):
        pass
    assert toy.closed
