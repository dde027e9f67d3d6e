"""The folder that holds converted models and sentence vectors between runs."""

import hashlib
import os
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from highlight_model.errors import LivepivotError, ModelError, summary


def cache_folder() -> Path:
    return Path(os.environ.get("LIVEPIVOT_CACHE") or platformdirs.user_cache_path("livepivot"))


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def write_whole(file: Path, content: bytes) -> None:
    """A reader, or a crash, finds the old content or the new."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{uuid.uuid4().hex[:8]}")
    draft.write_bytes(content)
    draft.replace(file)


def converted(kind: str, source: str, convert: Callable[[Path], None]) -> Path:
    """The cached form of a hub model or a model folder; `convert` fills it on first use.

    A warm cache needs no network. A folder is converted again when one of its files changes.
    """
    files = sorted(Path(source).iterdir()) if Path(source).is_dir() else []
    stamps = [f"{file.resolve()}:{file.stat().st_mtime_ns}" for file in files]
    target = cache_folder() / kind / f"{Path(source).name}-{fingerprint(source, *stamps)}"
    if target.is_dir():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"), tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        if not target.is_dir():
            draft = Path(scratch, "model")
            try:
                convert(draft)
            except LivepivotError:
                raise
            except Exception as error:  # the hub, Transformers and CTranslate2 share no base class
                raise ModelError(f"cannot load the {kind} model {source!r}: {summary(error)}") from error
            draft.rename(target)
    return target
