"""Fetches the published files, with the addresses and checksums that tensorflow-datasets keeps."""

import hashlib
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from disent_cl import console, locks
from disent_cl.data import arrays, locations, transfer
from disent_cl.errors import ConfigError, DataError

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


MPI3D_FOLDER = "https://huggingface.co/datasets/waleedgondal/mpi3d/resolve/main"
# The addresses that dlib's download script and MPI3D's authors give, with no checksums.
ELSEWHERE = {
    "cars3d": Source(
        "http://www.scottreed.info/files/nips2015-analogy-data.tar.gz",
        "nips2015-analogy-data.tar.gz",
    ),
    "scream_dsprites": Source(
        "https://upload.wikimedia.org/wikipedia/commons/f/f4/The_Scream.jpg", "scream/scream.jpg"
    ),
    **{
        name: Source(f"{MPI3D_FOLDER}/{name}.npz", f"{name}/{name}.npz")
        for name in ("mpi3d_toy", "mpi3d_realistic", "mpi3d_real")
    },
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
    wanted, folder = sources(name), locations.data_folders()[0]
    if not wanted:
        raise DataError(f"{name} has no known address. Put its files in {folder}.")
    if mirror and not mirror.startswith(("http://", "https://")):
        raise ConfigError(
            f"--mirror {mirror} is no web address. Start it with http:// or https://."
        )
    with (
        locations.storing(name, folder, locations.DATA_VARIABLE),
        locks.held(folder / ".download.lock", folder),
    ):
        missing = [source for source in wanted if not _is_there(folder / source.file)]
        for index, source in enumerate(missing):
            url = f"{mirror.rstrip('/')}/{Path(source.file).name}" if mirror else source.url
            try:
                _download(source, url, folder)
            except transfer.TransferError as error:
                steps = "; ".join(f"{s.url} as {folder / s.file}" for s in missing[index:])
                raise DataError(
                    f"{url} {error}. Try again, or save {steps}, and run this again."
                ) from error
        if name == "cars3d" and not (folder / "cars").exists():
            _unpack_cars(folder / wanted[0].file, folder / "cars")


def _is_there(file: Path) -> bool:
    """As it is published, or unpacked."""
    return file.exists() or file.with_suffix("").is_file()


def _download(source: Source, url: str, folder: Path) -> None:
    console.say(f"Fetching {url}")
    target = folder / source.file
    # Named for the address, so that a part is never joined to another server's file.
    work = folder / f".download-{hashlib.sha256(url.encode()).hexdigest()[:16]}"
    transfer.get(url, work / target.name)
    try:
        if problem := _problem(work / target.name, source):
            raise transfer.TransferError(problem)
        target.parent.mkdir(exist_ok=True)
        shutil.move(work / target.name, target)
    finally:
        shutil.rmtree(work)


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
    work = target.with_name(".download-cars")
    work.mkdir(exist_ok=True)
    try:
        with tarfile.open(archive_path, "r|gz") as archive:
            for member in archive:
                path = Path(member.name)
                is_car = member.isfile() and path.parent.name == "cars" and path.suffix == ".mat"
                if is_car and (stream := archive.extractfile(member)):
                    (work / path.name).write_bytes(stream.read())
        work.rename(target)
    except (tarfile.TarError, EOFError) as error:
        raise arrays.unreadable(archive_path, error) from error
    finally:
        shutil.rmtree(work, ignore_errors=True)
