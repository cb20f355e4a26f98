"""Where a result came from."""

import json
import platform
import shutil
import subprocess
import sys
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

PACKAGES = ("calming", "jax", "jaxlib", "numpy", "scipy", "scikit-learn")
_CHECKOUT = Path(__file__).parents[3]


def versions() -> dict[str, str]:
    """Those of Python and of the packages that can change a number."""
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(_CHECKOUT), *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def commit() -> str:
    """The commit of a checkout, `-dirty` if its code differs, or of an install from git."""
    if (_CHECKOUT / ".git").exists() and shutil.which("git"):
        dirty = _git("status", "--porcelain", "--", "src", "workflow")
        return _git("rev-parse", "HEAD")[:12] + ("-dirty" if dirty else "")
    origin = json.loads(distribution("calming").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id", "")[:12]


def provenance() -> dict[str, Any]:
    jax = sys.modules.get("jax")
    return {
        "versions": versions() | {"snakemake": version("snakemake")},
        "commit": commit(),
        "device": jax.devices()[0].device_kind if jax else "cpu",
        "machine": f"{platform.system()} {platform.machine()}",
    }
