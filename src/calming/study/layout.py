"""Where the workflow's own files are, and where it writes under the working folder."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
_BUNDLE = PACKAGE / "bundle"
ROOT = _BUNDLE if _BUNDLE.exists() else PACKAGE.parents[1]
"""The folder of the Snakefile: inside an installed wheel, or else the top of the checkout."""
WORKFLOW = ROOT / "workflow"

RESULTS = Path("results")
STORE = RESULTS / "store"
LAST_PLAN = RESULTS / "plan.json"

SCRATCH = Path(".snakemake") / "calming"
COMPILED = SCRATCH / "compiled"
