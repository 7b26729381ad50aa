"""`disent_cl data` against a server on the loopback address."""

import dataclasses
import functools
import gzip
import hashlib
import http.server
import shutil
import tarfile
import threading
from pathlib import Path

import h5py
import numpy as np
import pytest
from tensorflow_datasets.core.download import downloader

from disent_cl import cli
from disent_cl.data import download, official
from disent_cl.errors import UserError


class Handler(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, target):
        target.write(source.read(100 if "cut" in self.path else -1))

    def translate_path(self, path):
        return super().translate_path(path.replace("/cut", ""))

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("DISENTANGLEMENT_LIB_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloader, "MAX_RETRIES", 0)
    Path("served").mkdir()
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "served")
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    server.url = f"http://127.0.0.1:{server.server_port}"
    yield server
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


def test_broken_transfers_say_which_file_to_put_where(mirror, shapes):
    with pytest.raises(UserError, match="was cut off"):
        cli.main(["data", "shapes3d", "--mirror", f"{mirror.url}/cut"])
    with pytest.raises(UserError, match="answered 404"):
        cli.main(["data", "shapes3d", "--mirror", f"{mirror.url}/absent"])
    mirror.shutdown()
    mirror.server_close()
    with pytest.raises(
        UserError, match=r"cannot be reached.* save https://\S+ as \S+/3dshapes/3dshapes\.h5"
    ):
        cli.main(["data", "shapes3d", "--mirror", mirror.url])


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
    cli.main(["data", "celeba", "--mirror", mirror.url])
    printed = capsys.readouterr().out
    assert "192 images" in printed and "6 images of 64 x 64 x 3, no full grid" in printed


def test_an_incomplete_smallnorb_is_read_and_refused(shared, mirror, monkeypatch):
    for file in (shared / "formats/smallnorb").iterdir():
        Path("served", f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
    expect_served_files(monkeypatch, "smallnorb")
    with pytest.raises(UserError, match="has 10 images, and SmallNORB has 48600"):
        cli.main(["data", "smallnorb", "--mirror", mirror.url])
