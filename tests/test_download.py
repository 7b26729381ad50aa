"""`disent_cl data` against a server on the loopback address, which plays every source."""

import contextlib
import dataclasses
import gzip
import hashlib
import http.server
import os
import shutil
import signal
import subprocess
import tarfile
import threading
import time
import urllib.parse
from pathlib import Path

import h5py
import numpy as np
import pytest
import requests
from conftest import script

from disent_cl import cli
from disent_cl.data import download, official, transfer
from disent_cl.errors import UserError

MEGABYTE = 2**20
CONTENT = np.random.default_rng(0).bytes(3 * MEGABYTE)
CONFIRMATION = """<!DOCTYPE html><html><head><title>Google Drive - Virus scan warning</title></head>
<body><form id="download-form" action="https://drive.usercontent.google.com/download" method="get">\
<input type="submit" id="uc-download-link" value="Download anyway"/>\
<input type="hidden" name="id" value="{id}"><input type="hidden" name="confirm" value="t">\
<input type="hidden" name="uuid" value="ticket"></form></body></html>"""
QUOTA = """<!DOCTYPE html><html><head><title>Google Drive - Quota exceeded</title></head><body>\
<p class="uc-error-subcaption">Too many users have viewed or downloaded this file recently.</p>"""


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        address = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(address.query))
        host, name = self.headers["Host"], Path(address.path).name
        if host == "huggingface.co":
            self.answer(302, Location=f"https://cdn.hf.co/blobs/{name}?signature=1")
        elif host == "drive.google.com":
            self.page(CONFIRMATION.format(**query))
        elif host == "drive.usercontent.google.com" and self.server.over_quota:
            self.page(QUOTA)
        elif host == "drive.usercontent.google.com" and query["uuid"] == "ticket":
            (source,) = [s for s in download.sources("celeba") if s.url.endswith(query["id"])]
            self.file(Path(source.file).name)
        elif "wikimedia" in host and not self.headers["User-Agent"].startswith("disent_cl/"):
            self.answer(403)
        else:
            self.file(name)

    def answer(self, status, length=0, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content_Length": length}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def page(self, text):
        self.answer(200, len(text), Content_Type="text/html; charset=utf-8")
        self.wfile.write(text.encode())

    def file(self, name):
        server = self.server
        if not (server.folder / name).exists():
            return self.answer(404)
        content, start = (server.folder / name).read_bytes(), 0
        headers = {"Content_Disposition": f'attachment; filename="{name}"'}
        if server.has_ranges and self.headers["Range"]:
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            headers["Content_Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        server.starts.append(start)
        self.answer(206 if start else 200, len(content) - start, **headers)
        with contextlib.suppress(ConnectionError):
            self.wfile.write(content[start : server.ends.pop(0) if server.ends else None])
        if server.stalls:
            server.closing.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The server. Every request goes to it, whatever its address."""
    monkeypatch.setenv("DISENTANGLEMENT_LIB_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(transfer, "RETRIES", 0)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.folder = f"http://127.0.0.1:{server.server_port}", tmp_path / "served"
    server.has_ranges, server.over_quota, server.stalls = True, False, False
    server.starts, server.ends = [], []  # Where transfers began, and where the next ones break.
    server.closing = threading.Event()
    server.folder.mkdir()
    send = requests.adapters.HTTPAdapter.send

    def send_here(adapter, request, **options):
        local = request.copy()
        local.url = server.url + request.path_url
        local.headers["Host"] = urllib.parse.urlsplit(request.url).netloc
        response = send(adapter, local, **options | {"proxies": {}})
        response.url, response.request = request.url, request
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_here)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


def expect_served_files(monkeypatch, name):
    """Keeps the real file names, and takes the checksums from the small files being served."""
    wanted = []
    for source in download.sources(name):
        content = Path("served", Path(source.file).name).read_bytes()
        wanted.append(
            dataclasses.replace(
                source, size=len(content), sha256=hashlib.sha256(content).hexdigest()
            )
        )
    monkeypatch.setattr(download, "sources", lambda _: wanted)


@pytest.fixture
def shapes(mirror, monkeypatch):
    monkeypatch.setattr(official.Shapes3D, "AXES", [("hue", 2), ("size", 3)])
    with h5py.File("served/3dshapes.h5", "w") as file:
        file["images"] = np.zeros((6, 64, 64, 3), np.uint8)
    expect_served_files(monkeypatch, "shapes3d")
    return Path("served/3dshapes.h5")


def test_sources_have_the_checksums_of_tensorflow_datasets():
    counts = {name: [len(s.sha256) for s in download.sources(name)] for name in download.FROM_TFDS}
    assert counts == {"dsprites": [64], "shapes3d": [64], "smallnorb": [64] * 6, "celeba": [64] * 3}


def test_a_set_is_fetched_once_and_prepared(mirror, shapes, capsys):
    for _ in range(2):
        cli.main(["data", "shapes3d", "--mirror", mirror.url])
        assert (
            "6 images of 64 x 64 x 3, a full grid. Factors: hue (2), size (3)"
            in capsys.readouterr().out
        )
        shapes.unlink(missing_ok=True)


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda b: b"<!DOCTYPE html><title>Quota exceeded</title>", "sent a web page"),
        (lambda b: b[:1000], "was cut off after 1000 bytes"),
        (lambda b: b[:-1] + b"x", "wrong checksum"),
    ],
)
def test_a_wrong_file_is_named_and_not_kept(mirror, shapes, spoil, message):
    shapes.write_bytes(spoil(shapes.read_bytes()))
    with pytest.raises(UserError, match=message):
        cli.main(["data", "shapes3d", "--mirror", mirror.url])
    assert not list(Path("data").rglob("*.h5"))


def test_a_missing_source_says_which_file_to_put_where(mirror, shapes):
    shapes.unlink()
    with pytest.raises(UserError, match="answered 404"):
        cli.main(["data", "shapes3d", "--mirror", mirror.url])
    mirror.shutdown()
    mirror.server_close()
    with pytest.raises(
        UserError, match=r"cannot be reached.* save https://\S+ as \S+/3dshapes/3dshapes\.h5"
    ):
        cli.main(["data", "shapes3d", "--mirror", mirror.url])


@pytest.fixture
def toy(mirror):
    """Where the served MPI3D file belongs."""
    Path("served/mpi3d_toy.npz").write_bytes(CONTENT)
    return Path("data/mpi3d_toy/mpi3d_toy.npz")


@pytest.mark.parametrize("name", ["mpi3d_toy", "mpi3d_realistic", "mpi3d_real"])
def test_mpi3d_comes_through_a_redirect_with_six_colours(mirror, name, monkeypatch, capsys):
    monkeypatch.setattr(official.MPI3D, "REST", [("size", 2)])
    np.savez(f"served/{name}.npz", images=np.zeros((72, 64, 64, 3), np.uint8))
    cli.main(["data", name])
    printed = capsys.readouterr()
    assert f"huggingface.co/datasets/waleedgondal/mpi3d/resolve/main/{name}.npz" in printed.err
    assert "colour (6), shape (6)" in printed.out
    assert ("dlib's had 4 of each" in printed.out) == (name != "mpi3d_real")
    assert os.stat(f"data/{name}/{name}.npz").st_mode == os.stat(f"served/{name}.npz").st_mode


def test_google_drive_asks_for_confirmation_and_has_a_quota(mirror, monkeypatch):
    for index, source in enumerate(download.sources("celeba")):
        Path("served", Path(source.file).name).write_bytes(CONTENT[index:1000])
    expect_served_files(monkeypatch, "celeba")
    mirror.over_quota = True
    with pytest.raises(UserError, match=r"quota.* as \S+/celeba/img_align_celeba\.zip"):
        download.fetch("celeba")
    mirror.over_quota = False
    download.fetch("celeba")
    for file in Path("served").iterdir():
        assert Path("data/celeba", file.name).read_bytes() == file.read_bytes()


def test_wikimedia_is_told_who_asks(mirror):
    Path("served/The_Scream.jpg").write_bytes(CONTENT)
    assert requests.get(download.ELSEWHERE["scream_dsprites"].url).status_code == 403
    download.fetch("scream_dsprites")
    assert Path("data/scream/scream.jpg").read_bytes() == CONTENT


@pytest.mark.parametrize("stalls", [False, True])
@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_cut_or_stalled_transfer_resumes(mirror, toy, monkeypatch, stalls, has_ranges):
    monkeypatch.setattr(transfer, "SILENCE_SECONDS", 1.5)
    mirror.ends, mirror.stalls, mirror.has_ranges = [MEGABYTE], stalls, has_ranges
    with pytest.raises(UserError, match="stopped after 1,048,576 bytes, which are kept"):
        download.fetch("mpi3d_toy")
    assert not toy.exists()
    download.fetch("mpi3d_toy")
    assert toy.read_bytes() == CONTENT and not list(Path("data").glob(".download-*"))
    assert mirror.starts[-1] == (MEGABYTE if has_ranges else 0)


def test_one_cut_is_mended_without_a_second_command(mirror, toy, monkeypatch):
    monkeypatch.setattr(transfer, "RETRIES", 1)
    mirror.ends = [MEGABYTE]
    download.fetch("mpi3d_toy")
    assert toy.read_bytes() == CONTENT and mirror.starts == [0, MEGABYTE]


def test_ctrl_c_stops_a_transfer_and_keeps_the_part(mirror, toy):
    mirror.ends, mirror.stalls = [MEGABYTE], True
    line = [script("disent_cl"), "data", "mpi3d_toy", "--mirror", mirror.url]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as run:
        while run.poll() is None and not any(
            part.stat().st_size == MEGABYTE for part in Path("data").glob(".download-*/*")
        ):
            time.sleep(0.01)
        run.send_signal(signal.SIGINT)
        errors = run.communicate(timeout=transfer.SILENCE_SECONDS / 2)[1]
    assert run.returncode and "Interrupted" in errors and "Traceback" not in errors
    download.fetch("mpi3d_toy", mirror.url)
    assert toy.read_bytes() == CONTENT and mirror.starts[-1] == MEGABYTE


def test_an_unwritable_data_folder_is_named(mirror, toy):
    Path("data").touch()
    with pytest.raises(UserError, match="Set DISENTANGLEMENT_LIB_DATA to a writable folder"):
        download.fetch("mpi3d_toy")


def test_a_web_page_saved_by_hand_is_recognised(mirror):
    Path("data").mkdir()
    Path("data/3dshapes.h5").write_text("<html>Sign in</html>")
    with pytest.raises(UserError, match="is a web page"):
        cli.main(["data", "shapes3d", "--mirror", mirror.url])


def test_celeba_and_cars_in_their_official_layouts(shared, mirror, monkeypatch, capsys):
    with tarfile.open("served/nips2015-analogy-data.tar.gz", "w:gz") as archive:
        archive.add(shared / "formats/cars", "data/cars")
    monkeypatch.setattr(official.Cars3D, "NUM_CARS", 2)
    cli.main(["data", "cars3d", "--mirror", mirror.url])
    shutil.make_archive(
        "served/img_align_celeba", "zip", shared / "formats/celeb_a", "img_align_celeba"
    )
    for file in (shared / "formats/celeb_a").glob("*.txt"):
        shutil.copyfile(file, Path("served", file.name))
    expect_served_files(monkeypatch, "celeba")
    cli.main(["data", "celeba"])
    printed = capsys.readouterr().out
    assert "192 images" in printed and "6 images of 64 x 64 x 3, no full grid" in printed


def test_an_incomplete_smallnorb_is_read_and_refused(shared, mirror, monkeypatch):
    for file in (shared / "formats/smallnorb").iterdir():
        Path("served", f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
    expect_served_files(monkeypatch, "smallnorb")
    with pytest.raises(UserError, match="has 10 images, and SmallNORB has 48600"):
        cli.main(["data", "smallnorb", "--mirror", mirror.url])
