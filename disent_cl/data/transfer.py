"""Gets one file with gdown, which resumes transfers and knows Google Drive's pages."""

import importlib.metadata
import shutil
from pathlib import Path

import gdown
import requests

from disent_cl import console

# Wikimedia refuses agents that do not say what program they are.
USER_AGENT = f"disent_cl/{importlib.metadata.version('disent_cl')} (research data set downloader)"
SILENCE_SECONDS = 30
RETRIES = 2


class TransferError(Exception):
    """Says what the address did, as the rest of a sentence."""


def get(url: str, file: Path) -> None:
    """`file` appears when it is whole. Its folder holds the part so far, and nothing else."""
    try:
        try:
            _resume(url, file)
        except gdown.DownloadError as error:
            if error.__cause__ or isinstance(error, gdown.FileURLRetrievalError):
                raise
            console.say("The server cannot send just the rest, so the transfer starts again.")
            shutil.rmtree(file.parent)
            _resume(url, file)
    except gdown.FileURLRetrievalError as error:
        raise TransferError(
            "refused the file, as Google Drive does for a day when its download quota is used up"
        ) from error
    except requests.HTTPError as error:
        raise TransferError(f"answered {getattr(error.response, 'status_code', '')}") from error
    except requests.exceptions.SSLError as error:
        raise TransferError("has no certificate that this machine trusts") from error
    except (gdown.DownloadError, requests.RequestException) as error:
        if kept := sum(part.stat().st_size for part in file.parent.iterdir()):
            raise TransferError(f"stopped after {kept:,} bytes, which are kept") from error
        raise TransferError("cannot be reached, or does not answer") from error
    # gdown's files are private, but a lab shares its data. The folder's mode follows the umask.
    file.chmod(file.parent.stat().st_mode & 0o666)


def _resume(url: str, file: Path) -> None:
    file.parent.mkdir(exist_ok=True)
    with console.progress(file.name, unit="B", unit_scale=True) as bar:

        def show(received: int, total: int | None) -> None:
            bar.total = total
            bar.update(received - bar.n)

        gdown.download(
            url,
            str(file),
            quiet=True,
            use_cookies=False,
            resume=True,
            user_agent=USER_AGENT,
            progress=show,
            timeout=SILENCE_SECONDS,
            retries=RETRIES,
        )
