"""Where a result came from."""

import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

PACKAGES = ("calming", "jax", "jaxlib", "numpy", "scipy", "scikit-learn", "snakemake")
_CHECKOUT = Path(__file__).parents[3]


def commit() -> str:
    """The checkout's commit, marked `-dirty` if tracked files differ; empty once installed."""
    if not (_CHECKOUT / ".git").exists():
        return ""
    command = ["git", "-C", str(_CHECKOUT), "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def provenance() -> dict[str, Any]:
    jax = sys.modules.get("jax")
    return {
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        "commit": commit(),
        "device": jax.devices()[0].device_kind if jax else "cpu",
        "machine": f"{platform.system()} {platform.machine()}",
    }
