"""`.npz` files, read with a size limit and written whole or not at all."""

import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capture.errors import InputError
from capture.files import replacing

Arrays = dict[str, NDArray[Any]]


def read_arrays(
    path: Path, kind: str, remedy: str, limit_bytes: int, names: Collection[str] | None = None
) -> Arrays:
    """The named arrays that the file has, or all of them. `kind` and `remedy` word the errors."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {
                name: member
                for member in archive.infolist()
                if (name := member.filename.removesuffix(".npy")) != member.filename
                and (names is None or name in names)
            }
            if sum(member.file_size for member in members.values()) > limit_bytes:
                raise InputError(
                    f"{path} unpacks to more than {limit_bytes >> 20} MiB, the limit for "
                    f"a {kind}. {remedy}"
                )
            arrays = {}
            for name, member in members.items():
                with archive.open(member) as stream:
                    arrays[name] = np.lib.format.read_array(stream, allow_pickle=False)
            return arrays
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Name a {kind}.") from None
    except Exception as error:  # zipfile, its codecs and NumPy's parser raise a dozen kinds
        raise InputError(f"{path} is damaged or is not a {kind} ({error}). {remedy}") from None


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """The same arrays give the same bytes, and a failed write leaves the old file in place."""
    try:
        with replacing(path) as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
