"""Downloads, against a server on this machine."""

import hashlib
import http.server
import socket
import threading

import pytest

from toolkit.datasets import download

NAME, CONTENT = "set/a.csv", b"a\n1"


@pytest.fixture(autouse=True)
def _small_file(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(download, "WAITS", (0, 0))
    monkeypatch.setenv("TOOLKIT_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(download.FILES, NAME, (hashlib.sha256(CONTENT).hexdigest(), "pin"))


@pytest.fixture
def replies(monkeypatch):
    """Each request takes the next reply: a status, a body, "hang up" or "cut short"."""
    waiting = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            reply = waiting.pop(0)
            if isinstance(reply, int):
                self.send_error(reply)
            elif reply != "hang up":
                body = CONTENT if reply == "cut short" else reply
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body[:1] if reply == "cut short" else body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(download, "SERVER", f"http://127.0.0.1:{server.server_port}")
        yield waiting
        server.shutdown()


@pytest.mark.parametrize("failure", [503, 429, "hang up", "cut short", b"changed"])
def test_a_failure_that_passes_is_retried_and_the_file_is_kept(replies, failure):
    replies += [failure, failure, CONTENT, 404]
    assert download.fetch(NAME)[0].read_bytes() == CONTENT
    assert download.fetch(NAME)[0].read_bytes() == CONTENT and replies == [404]


@pytest.mark.parametrize(
    ("reply", "cause", "n_attempts"),
    [
        (404, r"not found at its address \(HTTP 404\)", 1),
        (403, r"refused it \(HTTP 403\)", 1),
        (503, r"busy .*\(HTTP 503\)", 3),
        (429, r"busy .*\(HTTP 429\)", 3),
        ("hang up", "no answer", 3),
        (b"changed", "checksum", 3),
    ],
)
def test_each_lasting_failure_is_named_and_leaves_no_file(
    tmp_path, replies, reply, cause, n_attempts
):
    replies += [reply] * 5
    with pytest.raises(FileNotFoundError, match=cause):
        download.fetch(NAME)
    assert 5 - len(replies) == n_attempts
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_an_unwritable_cache_is_not_blamed_on_the_network(tmp_path, replies):
    replies.append(CONTENT)
    (tmp_path / "cache").write_text("A file where the folder should be.")
    with pytest.raises(
        FileNotFoundError, match=r"(?s)cache folder .* cannot be written.*TOOLKIT_D"
    ):
        download.fetch(NAME)
    assert replies == [CONTENT]


def test_with_no_network_it_says_which_file_to_put_where(tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(download, "SERVER", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(FileNotFoundError, match=r"(?s)no answer.*/pin/a\.csv") as error:
            download.fetch(NAME)
    path = tmp_path / "data" / NAME
    assert str(path) in str(error.value)
    path.parent.mkdir(parents=True)
    path.write_bytes(b"saved again")
    with pytest.raises(ValueError, match="checksum differs"):
        download.fetch(NAME)
