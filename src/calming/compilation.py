"""Keep compiled code from one process to the next. For commands and jobs, not for the library."""

import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path


def cache_settings(directory: Path) -> dict[str, Any]:
    """JAX's settings that cache every program, however small, in `directory`."""
    return {
        "jax_compilation_cache_dir": str(directory.absolute()),
        "jax_persistent_cache_min_compile_time_secs": 0,
        "jax_persistent_cache_min_entry_size_bytes": 0,
    }


def keep_compiled(directory: Path | None = None) -> None:
    """Turn on JAX's persistent cache for this process, by default in the user's cache folder.

    JAX creates an entry and then fills it, and never replaces one. A reader that meets a partial
    entry fails to decompress it and compiles, which is no news to the user. The empty entry that
    a killed writer leaves would cost a compilation for ever, so it is removed.
    """
    import jax

    directory = directory or user_cache_path("calming") / "compiled"
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return
    for entry in os.scandir(directory):
        with suppress(OSError):
            if not entry.stat().st_size:
                Path(entry).unlink()
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    for name, value in cache_settings(directory).items():
        jax.config.update(name, value)
