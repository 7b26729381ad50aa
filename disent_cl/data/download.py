"""Fetches the published files, with the addresses and checksums that tensorflow-datasets keeps."""

import hashlib
import logging
import shutil
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from disent_cl import console
from disent_cl.data import arrays, locations
from disent_cl.errors import DataError

# Our name -> the tensorflow-datasets name, and the folder that the files go in.
FROM_TFDS = {
    "dsprites": ("dsprites", "dsprites"),
    "shapes3d": ("shapes3d", "3dshapes"),
    "smallnorb": ("smallnorb", "small_norb"),
    "celeba": ("celeb_a", "celeba"),
}
UNUSED = ("list_landmarks_align_celeba.txt", "identity_CelebA.txt")


@dataclass(frozen=True)
class Source:
    url: str
    file: str  # Under the data folder.
    size: int | None = None
    sha256: str | None = None


# The addresses that dlib's own download script uses. No checksums are published for these.
ELSEWHERE = {
    "cars3d": Source(
        "http://www.scottreed.info/files/nips2015-analogy-data.tar.gz",
        "nips2015-analogy-data.tar.gz",
    ),
    "scream_dsprites": Source(
        "https://upload.wikimedia.org/wikipedia/commons/f/f4/The_Scream.jpg", "scream/scream.jpg"
    ),
    "mpi3d_toy": Source(
        "https://storage.googleapis.com/disentanglement_dataset/data_npz/"
        "sim_toy_64x_ordered_without_heldout_factors.npz",
        "mpi3d_toy/mpi3d_toy.npz",
    ),
}


def offline_tfds() -> Any:
    """tensorflow-datasets, without its look-ups in a cloud bucket."""
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    return tfds


def sources(name: str) -> list[Source]:
    if name not in FROM_TFDS:
        return [ELSEWHERE[name]] if name in ELSEWHERE else []
    builder, folder = FROM_TFDS[name]
    return [
        Source(url, f"{folder}/{info.filename}", int(info.size), info.checksum)
        for url, info in offline_tfds().builder_cls(builder).url_infos.items()
        if info.filename not in UNUSED
    ]


def fetch(name: str, mirror: str | None = None) -> None:
    """Gets a data set's missing files. A mirror serves them under their bare names."""
    wanted = sources(name)
    folder = locations.data_folders()[0]
    if not wanted:
        raise DataError(
            f"{name} has no known address. Get it from its authors and save it as "
            f"{folder / name / name}.npz."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".download.lock"):
        for source in wanted:
            target = folder / source.file
            if not (target.exists() or target.with_suffix("").is_file()):
                url = f"{mirror.rstrip('/')}/{target.name}" if mirror else source.url
                _download(
                    source, url, target, [s for s in wanted if not (folder / s.file).exists()]
                )
            if name == "cars3d" and not (folder / "cars").exists():
                _unpack_cars(target, folder / "cars")


def _download(source: Source, url: str, target: Path, missing: list[Source]) -> None:
    tfds = offline_tfds()
    from tensorflow_datasets.core.download.downloader import get_downloader

    console.say(f"Fetching {url}")
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    folder = locations.data_folders()[0]
    with tempfile.TemporaryDirectory(dir=folder, prefix=".download") as scratch:
        # The downloader, not the manager: that one hides a file whose checksum is wrong, and
        # only the file can tell a web page from a cut-off transfer.
        downloader = get_downloader()
        try:
            with downloader.tqdm():
                file = Path(downloader.download(url, tfds.core.Path(scratch)).get().path)
            problem = _problem(file, source)
        except (OSError, tfds.download.DownloadError) as error:
            cut = "IncompleteRead" in str(error)
            code = str(error).partition("HTTP code: ")[2].rstrip(".")
            problem = "was cut off" if cut else f"answered {code}" if code else "cannot be reached"
        if problem:
            steps = "; ".join(f"{s.url} as {folder / s.file}" for s in missing)
            raise DataError(f"{url} {problem}. Try again, or save {steps}, and run this again.")
        target.parent.mkdir(exist_ok=True)
        file.rename(target)


def _problem(file: Path, source: Source) -> str | None:
    size = file.stat().st_size
    if arrays.is_web_page(file):
        return "sent a web page in place of the data"
    if size < (source.size or 1):
        return f"was cut off after {size} bytes"
    with file.open("rb") as stream:
        if source.sha256 and hashlib.file_digest(stream, "sha256").hexdigest() != source.sha256:
            return "sent a file with the wrong checksum"
    return None


def _unpack_cars(archive_path: Path, target: Path) -> None:
    work = Path(tempfile.mkdtemp(dir=target.parent, prefix=".download"))
    try:
        (work / "cars").mkdir()
        with tarfile.open(archive_path, "r|gz") as archive:
            for member in archive:
                path = Path(member.name)
                is_car = member.isfile() and path.parent.name == "cars" and path.suffix == ".mat"
                if is_car and (stream := archive.extractfile(member)):
                    (work / "cars" / path.name).write_bytes(stream.read())
        (work / "cars").rename(target)
    except (tarfile.TarError, EOFError) as error:
        raise arrays.unreadable(archive_path, error) from error
    finally:
        shutil.rmtree(work)
