"""Writes a model's text to a path or to a file object.

A path's file is replaced in one step where it can be, so a reader sees the old one or the new, never a part.
"""

from __future__ import annotations

import contextlib
import errno
import io
import json
import os
import re
import shutil
import stat
import sys
import uuid
from pathlib import Path
from typing import IO, Any


def _take_over(temporary: Path, old: os.stat_result) -> bool:
    """Give the new file the owner, group and permissions of the old one, and say whether that worked."""
    new, owned = temporary.stat(), True
    if sys.platform != "win32" and (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        try:
            os.chown(temporary, old.st_uid, old.st_gid)
        except OSError:
            owned = False
    # This comes second, because a change of owner clears some bits of the mode.
    temporary.chmod(stat.S_IMODE(old.st_mode) if owned else 0o600)
    return owned


def _write(target: Path, text: str) -> None:
    old = target.stat() if target.exists() else None
    # A rename asks only the folder for permission, and the system lets root write to anything.
    if old is not None and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "it is read-only. Make it writable, or choose another name")
    temporary = target.with_name(f".eikg-{uuid.uuid4().hex}.tmp")
    try:
        with open(temporary, "x", encoding="utf-8", newline="\n") as file:
            may_rename = old is None or _take_over(temporary, old)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if may_rename:
            os.replace(temporary, target)
        else:
            # Only root may give a file away, so another user's file keeps its owner only if written in place.
            shutil.copyfile(temporary, target)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def replace_text(path: str | os.PathLike[str], text: str) -> None:
    """Write to the file that `path` leads to. Errors name `path` as it was given."""
    target, given = Path(os.path.realpath(path)), os.fspath(path)
    try:
        if not target.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, "its folder does not exist. Create it first")
        if target.exists() and not target.is_file():
            raise ValueError(f"Cannot save to {given}: it exists and is not a file. Give a file's name.")
        _write(target, text)
    except OSError as error:
        message = f"Cannot save to {given}: {error.strerror or error}."
        raise (OSError(error.errno, message) if error.errno else OSError(message)) from None


def write_json(file: IO[Any], text: str) -> None:
    """Write at the position of a text or binary file object, which stays open."""
    try:
        # Wrappers such as tempfile's do not show their mode in their class, so we ask the file itself.
        file.write("")
    except TypeError:
        content = text.encode()
        while content:
            written = file.write(content)
            # Only an unbuffered file may take less than it is given.
            if not isinstance(file, io.RawIOBase):
                break
            if not written:
                raise BlockingIOError(
                    errno.EAGAIN, "Cannot save: the file takes no more. Use a blocking one."
                ) from None
            content = content[written:]
    else:
        # With JSON's escapes the text is ASCII, so the file's encoding cannot spoil a column's name.
        file.write(re.sub(r"[^\x00-\x7f]+", lambda found: json.dumps(found[0])[1:-1], text))
