"""The authors' released files: from a mirror, or downloaded once. Every file is checksummed."""

import os
from functools import cache
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pooch
from filelock import FileLock

from metaphorlib.errors import DownloadError
from metaphorlib.paths import DATA, cache_dir

_SERVER = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS: float = 20
# The pause doubles each time, unless the server asks for another.
_RETRIES, _PAUSE_SECONDS = 6, 1.0


@cache
def _sources() -> pd.DataFrame:
    return pd.read_csv(DATA / "sources.csv", dtype=str, keep_default_na=False)


def manifest() -> pd.DataFrame:
    """Return a row per released file, with the columns of data/sources.csv. Empty cells are ""."""
    return _sources().copy()


def fetch(path: str) -> Path:
    """Return a local, verified copy of the file with this `path` in the manifest."""
    [(_, source)] = _sources()[_sources()["path"] == path].iterrows()
    mirror = os.environ.get("METAPHORLIB_MIRROR")
    return _from_mirror(Path(mirror).expanduser().resolve(), source) if mirror else _download(source)


def _from_mirror(mirror: Path, source: pd.Series) -> Path:
    file = mirror / source["repo"].split("/")[1] / source["path"]
    remedy = (
        f"METAPHORLIB_MIRROR must name a folder that holds a clone of https://github.com/{source['repo']} "
        f"at commit {source['commit'][:12]}. Unset it to download instead."
    )
    try:
        checksum = pooch.file_hash(str(file))
    except OSError as error:
        raise DownloadError(f"Cannot read {file}: {error.strerror}. {remedy}") from None
    if checksum != source["sha256"]:
        raise DownloadError(f"{file} differs from the published file. {remedy}")
    return file


def _download(source: pd.Series) -> Path:
    # Named by checksum, as Windows forbids the asterisk in "SAT*" and the authors' paths are very long.
    file = cache_dir() / "downloads" / f"{source['sha256']}{Path(source['path']).suffix}"
    url = f"{_SERVER}/{source['repo']}/{source['commit']}/{quote(source['path'])}"
    pooch.get_logger().setLevel("WARNING")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{file}.lock"):
            pooch.retrieve(url, source["sha256"], file.name, file.parent, downloader=_get)
    except (OSError, ValueError) as error:
        raise DownloadError(f"Could not download {url}: {_explain(error, source['repo'])}") from None
    return file


def _get(url: str, file: str, _: object) -> None:
    """Download for pooch, and outlast a rate limit or a busy server. With no network, fail at once."""
    import requests
    from requests.adapters import HTTPAdapter, Retry

    statuses = (429, 500, 502, 503, 504)
    retry = Retry(
        _RETRIES,
        connect=False,
        read=False,
        status_forcelist=statuses,
        backoff_factor=_PAUSE_SECONDS,
        raise_on_status=False,
    )
    with requests.Session() as session:
        session.mount(_SERVER, HTTPAdapter(max_retries=retry))
        response = session.get(url, timeout=_TIMEOUT_SECONDS)
    response.raise_for_status()
    Path(file).write_bytes(response.content)


def _explain(error: Exception, repo: str) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        cause = f"the server answered {error.response.status_code}"
    elif isinstance(error, requests.Timeout):
        cause = f"there was no answer in {_TIMEOUT_SECONDS:g} seconds"
    elif isinstance(error, requests.RequestException):
        cause = "the connection failed"
    elif isinstance(error, OSError):
        return (
            f"it cannot be saved in {cache_dir()} ({error.strerror}). "
            "Make room there, or set METAPHORLIB_CACHE to another folder."
        )
    else:
        cause = "what arrived differs from the published file"
    return (
        f"{cause}. Check the network and try again, or set METAPHORLIB_MIRROR to a folder that holds "
        f"a clone of https://github.com/{repo}."
    )
