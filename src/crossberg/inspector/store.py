"""File access on the store that holds the warehouse."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache
from typing import Any, cast

from pyarrow import fs

from crossberg.engines.scene import Unaskable
from crossberg.inspector.errors import MissingFileError, UnreadableError, describe_error
from crossberg.inspector.filesystems import get_store_scheme, open_filesystem, translate_store_error
from crossberg.inspector.vended_credentials import VendedCredentials

_CACHED_FILES = 512
_CACHED_FILESYSTEMS = 16  # one for each set of vended credentials
_HIERARCHICAL_SCHEMES = {"file", "hdfs"}
_ROOT = re.compile(r"^file:/+|^hdfs:(//[^/]*)?/+")
# A name with a UUID is never reused. `v1.metadata.json` is, even within S3's one-second timestamp resolution.
_UNIQUE_NAME = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[^/]*$")
type FileVersion = tuple[int, int | None]  # size, and modification time in nanoseconds


class Store:
    """Thread-safe file access. Raises `StackError` if the store fails, and `UnreadableError` for another store."""

    def __init__(self, warehouse: str, properties: Mapping[str, str]) -> None:
        self._warehouse, self._properties = warehouse, properties
        self.vended_credentials = VendedCredentials()
        self._get_filesystem = lru_cache(_CACHED_FILESYSTEMS)(self._open_filesystem)
        self._download_cached = lru_cache(_CACHED_FILES)(self._download_file)

    def read_file[T](self, location: str, parse: Callable[[bytes], T]) -> T:
        """Read and parse a file. Raise `MissingFileError` if it does not exist, even if its content is cached."""
        with self._resolve_path(location) as (filesystem, path):
            info = filesystem.get_file_info(path)
        if not info.is_file:
            raise MissingFileError(location)
        data = (self._download_cached if _UNIQUE_NAME.search(path) else self._download_file)(location, info.size)
        try:
            return cast(T, _parse_cached(parse, data))
        except Exception as error:  # on undecodable input the libraries raise many types, including OSError
            raise UnreadableError(f"{describe_error(error)}, in {location}", is_sensitive=True) from error

    @contextmanager
    def open_file(self, location: str) -> Iterator[Any]:
        """Open a file for random access, without loading it into memory."""
        with self._resolve_path(location) as (filesystem, path), filesystem.open_input_file(path) as file:
            yield file

    def exists(self, location: str) -> bool:
        """Return whether a file or directory exists at `location`."""
        with self._resolve_path(location) as (filesystem, path):
            return bool(filesystem.get_file_info(path).type != fs.FileType.NotFound)

    def list_directory(self, directory: str) -> list[str]:
        """Return the names of the direct children of `directory`, or an empty list if it does not exist."""
        with self._resolve_path(directory) as (filesystem, path):
            # Arrow's non-recursive GCS listing omits directories that have no marker object.
            selector = fs.FileSelector(path, allow_not_found=True, recursive=get_store_scheme(directory) == "gs")
            listing = filesystem.get_file_info(selector)
        return sorted({info.path.removeprefix(f"{path}/").partition("/")[0] for info in listing})

    def list_tree(self, directory: str) -> dict[str, FileVersion | None]:
        """Map the relative path of each file below `directory` to its version, and of each directory to None."""
        with self._resolve_path(directory) as (filesystem, path):
            listing = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))
        return {
            info.path.removeprefix(f"{path}/"): (info.size, info.mtime_ns) if info.is_file else None for info in listing
        }

    def write_file(self, location: str, content: bytes) -> str:
        """Write `content`, creating parent directories, and return `location`."""
        if get_store_scheme(location) in _HIERARCHICAL_SCHEMES:
            self.create_directory(location.rpartition("/")[0])
        with (
            self._resolve_path(location) as (filesystem, path),
            filesystem.open_output_stream(path, compression=None) as file,
        ):
            file.write(content)
        return location

    def create_directory(self, directory: str) -> None:
        with self._resolve_path(directory) as (filesystem, path):
            filesystem.create_dir(path)

    def remove_file(self, location: str) -> None:
        """Remove the file if it exists."""
        with self._resolve_path(location) as (filesystem, path), suppress(FileNotFoundError):
            filesystem.delete_file(path)

    def remove_directory(self, directory: str) -> None:
        """Remove `directory` recursively if it exists."""
        with self._resolve_path(directory) as (filesystem, path), suppress(FileNotFoundError):
            if self.exists(directory):
                filesystem.delete_dir(path)

    def backdate_files(self, directory: str, age: timedelta) -> None:
        """Set the modification time of all files in `directory` to `age` ago. An object store must be an emulator."""
        modified_at = time.time() - age.total_seconds()
        with self._resolve_path(directory) as (filesystem, path):
            listing = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))
            for file in (
                info.path for info in listing if info.is_file or get_store_scheme(directory) in _HIERARCHICAL_SCHEMES
            ):
                if get_store_scheme(directory) == "file":
                    os.utime(file, (modified_at, modified_at))
                elif get_store_scheme(directory) == "hdfs" and "hdfs.web-uri" in self._properties:
                    filesystem.handler.fs._call("SETTIMES", "put", file, modificationtime=int(modified_at * 1000))
                elif uri := self._properties.get("emulator.backdate-uri"):
                    import requests  # slow to import, and only an emulator needs it

                    requests.post(uri, json={"path": file, "time": modified_at}, timeout=60).raise_for_status()
                else:
                    raise Unaskable(
                        f"cannot set file modification times on the store of type {get_store_scheme(directory)}"
                    )

    def _open_filesystem(self, properties: frozenset[tuple[str, str]]) -> fs.FileSystem:
        return open_filesystem(self._warehouse, dict(properties))

    def _download_file(self, location: str, _size: int) -> bytes:
        with self._resolve_path(location) as (filesystem, path):
            try:
                with filesystem.open_input_stream(path, compression=None) as file:
                    return cast(bytes, file.read())
            except FileNotFoundError:
                raise MissingFileError(location) from None

    @contextmanager
    def _resolve_path(self, location: str) -> Iterator[tuple[fs.FileSystem, str]]:
        """Yield the file system and the path of `location`, and convert I/O errors to `StackError`.

        Iceberg locations are not percent-encoded, so `%20` is left unchanged.
        """
        if get_store_scheme(location) != get_store_scheme(self._warehouse) or not re.match(r"(\w+:)?/", location):
            raise UnreadableError(f"{location} is not on the warehouse's store", is_sensitive=True)
        properties = self.vended_credentials.apply_to(self._properties, location)
        try:
            filesystem = self._get_filesystem(frozenset(properties.items()))
            yield filesystem, _ROOT.sub("/", location).split("://", 1)[-1].rstrip("/")
        except (OSError, RuntimeError) as error:  # fsspec raises RuntimeError for HDFS exceptions
            raise translate_store_error(error, properties) from error


@lru_cache(_CACHED_FILES)
def _parse_cached(parse: Callable[[bytes], Any], data: bytes) -> Any:
    return parse(data)
