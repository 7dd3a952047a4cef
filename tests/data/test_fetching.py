import hashlib
import http.server
import io
import threading
import zipfile

import pytest

from disen_dgl import InputError
from disen_dgl.data.datasets.benchmarks import BENCHMARKS
from disen_dgl.io.downloads import RemoteFile, fetch, fetch_folder

CONTENT = b"graph" * 1000


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A file on a loopback server, and the bodies that it will send, in order."""
    bodies = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(bodies.pop(0))

    monkeypatch.delenv("DISEN_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/file"
        yield RemoteFile("set/file", url, hashlib.sha256(CONTENT).hexdigest()), bodies
        server.shutdown()


def test_downloads_once_with_progress_on_standard_error(served, capsys):
    file, bodies = served
    bodies += [CONTENT, b"a second request"]
    assert [fetch([file], None)[0].read_bytes() for _ in range(2)] == [CONTENT] * 2
    assert len(bodies) == 1
    printed = capsys.readouterr()
    assert not printed.out
    assert "100%" in printed.err


@pytest.mark.parametrize(
    ("body", "message"), [(CONTENT[:99], "Cannot download"), (CONTENT.upper(), "wrong checksum")]
)
def test_bad_download_leaves_nothing_and_the_next_try_works(served, tmp_path, body, message):
    file, bodies = served
    bodies += [body, CONTENT]
    with pytest.raises(InputError, match=message):
        fetch([file], None)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert fetch([file], None)[0].read_bytes() == CONTENT


def test_data_folder_comes_first(served, tmp_path, monkeypatch):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/file").write_text("mine")
    monkeypatch.setenv("DISEN_DATA", str(tmp_path))
    assert fetch([served[0]], None)[0].read_text() == "mine"
    with pytest.raises(InputError, match="does not exist"):
        fetch([served[0]], tmp_path / "elsewhere")


def test_checksums_are_those_of_the_public_files(data_dir):
    for files in BENCHMARKS.values():
        for file in files:
            assert hashlib.sha256((data_dir / file.path).read_bytes()).hexdigest() == file.sha256


def test_folder_is_unpacked_only_from_a_whole_archive(served, tmp_path, monkeypatch, capsys):
    file, bodies = served
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packing:
        packing.writestr("file/raw/edges", "0,1")
    whole = archive.getvalue().rjust(len(CONTENT))
    bodies += [whole[:-9], whole.replace(b"0,1", b"0,2"), whole]
    monkeypatch.chdir(tmp_path)
    for message in ("Cannot download", "wrong checksum"):
        with pytest.raises(InputError, match=message):
            fetch_folder("set", file.url, None)
        assert not any(path.is_dir() for path in (tmp_path / "cache").iterdir())
    for _ in range(2):
        assert (fetch_folder("set", file.url, None) / "raw/edges").read_text() == "0,1"
    assert "0.00/5.00k" in capsys.readouterr().err
