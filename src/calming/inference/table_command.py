"""`calming fit`: fit a formula to a file, and print a table or JSON."""

import argparse
import json
import sys
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from calming.inference import table_options

if TYPE_CHECKING:
    from calming.inference.result import Fit
    from calming.inference.summary import Summary

CONVERGED, FAILED, MISTAKE, INTERRUPTED = 0, 1, 2, 130


def _record(fit: "Fit", summary: "Summary", options: argparse.Namespace) -> dict[str, Any]:
    return {
        "formula": summary.title,
        "converged": fit.converged,
        "message": fit.message,
        "notes": summary.notes,
        "n": fit.n,
        "df": fit.df,
        "rank": fit.rank,
        "rss": fit.rss,
        "noise": fit.noise,
        "level": options.level,
        "method": options.method,
        **summary.table.to_dict(),
        "covariance": fit.covariance.to_dict(),
        "unidentified": fit.unidentified,
    }


def _strict_json(record: dict[str, Any]) -> str:
    """JSON has no NaN or infinity. An open end must not look like a missing one."""
    spelled = {"NaN": None, "Infinity": "Infinity", "-Infinity": "-Infinity"}
    text = json.dumps(record, default=lambda scalar: scalar.item())
    return json.dumps(json.loads(text, parse_constant=spelled.get), indent=1, allow_nan=False)


def _run(options: argparse.Namespace) -> int:
    from calming.inference.table import Layout
    from calming.inference.table_fit import fit_file

    layout = Layout(**{field.name: getattr(options, field.name) for field in fields(Layout)})
    fit = fit_file(options.file, options.formula, layout=layout, **table_options.keywords(options))
    summary = fit.summary(options.level, options.method)
    diagnosis = fit.diagnose(options.level) if options.diagnose else None
    if options.plot and fit.converged:
        fit.plot(options.level).savefig(options.plot, dpi=150)

    if options.json:
        extra = {"diagnosis": diagnosis.to_dict()} if diagnosis else {}
        print(_strict_json(_record(fit, summary, options) | extra))
    else:
        print(*filter(None, [summary, diagnosis]), sep="\n\n")
    if not fit.converged:
        print(f"calming fit: {fit.message}", file=sys.stderr)
    return CONVERGED if fit.converged else FAILED


def main(argv: list[str]) -> int:
    try:
        options = table_options.parser().parse_args(argv)
        from calming.compilation import keep_compiled

        keep_compiled()
        return _run(options)
    except (ValueError, OSError) as error:
        if "--json" in argv:
            print(_strict_json({"converged": False, "error": str(error)}))
        print(f"calming fit: {error}", file=sys.stderr)
        return MISTAKE
    except KeyboardInterrupt:
        return INTERRUPTED
