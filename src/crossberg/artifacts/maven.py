"""Download one artifact from Maven's default repository, or from the user's mirror."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path

import requests
from jgo.maven import MavenContext
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from crossberg.artifacts.lockfile import Coordinate
from crossberg.artifacts.mirrors import Mirror, get_maven_mirror
from crossberg.errors import StackError

# Back off for about two minutes in total (0, 2, 4 ... 60 s), or as the Retry-After header specifies.
_RETRY = Retry(
    total=7,
    connect=2,
    read=2,
    other=0,
    status_forcelist=(429, 500, 502, 503, 504),
    backoff_factor=1,
    backoff_max=60,
    backoff_jitter=1,  # parallel downloads must not all retry at once
    raise_on_status=False,
)
_logger = logging.getLogger(__name__)


def download_artifact(coordinate: Coordinate, file: Path, report_progress: Callable[[int], None]) -> None:
    maven = MavenContext()
    repository = get_maven_mirror() or Mirror(maven.remote_repos["central"])
    directory = maven.project(coordinate.group, coordinate.name).at_version(coordinate.version).path_prefix
    url = f"{repository.url.rstrip('/')}/{directory}/{coordinate.file_name}"
    _logger.debug("downloading %s", url)
    try:
        with (
            _get_session().get(url, auth=repository.login, stream=True, timeout=60) as response,
            file.open("wb") as output,
        ):
            if response.status_code == requests.codes.not_found:
                raise StackError(
                    f"cannot download {coordinate}: the repository does not have it (HTTP 404). "
                    "Check the version, or set CROSSBERG_MAVEN_MIRROR"
                )
            if not response.ok:
                raise requests.HTTPError(f"the repository returned HTTP {response.status_code} {response.reason}")
            for chunk in response.iter_content(1 << 18):
                report_progress(output.write(chunk))
    except requests.RequestException as error:
        raise StackError(
            f"cannot download {coordinate}: {error}. Check the network, or set CROSSBERG_MAVEN_MIRROR"
        ) from error


@cache
def _get_session() -> requests.Session:
    """Return a pooled session. jgo's downloader opens two TLS connections per jar, which costs minutes in total."""
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(pool_maxsize=16, max_retries=_RETRY))
    return session
