"""The options of `calming fit`, and their meaning as keywords of `calming.fit`."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")

_EXAMPLE = 'calming fit data.csv --formula "y ~ a*exp(-b*x)" --start a=1 --start b=0.1'
_STATUS = "exit status: 0 if the fit converged, 1 if it failed, 2 for a mistake in the input."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. For example: {_EXAMPLE}")


def parser() -> argparse.ArgumentParser:
    result = _Parser(
        prog="calming fit",
        usage="%(prog)s FILE --formula TEXT --start NAME=VALUE [options]",
        description=f"Fit a formula to a table, as in\n\n  {_EXAMPLE}",
        epilog=_STATUS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    result.add_argument("file", type=Path, metavar="FILE", help="CSV, TSV, Excel or Parquet")
    several: dict[str, Any] = {"action": "append", "default": []}

    add = result.add_argument_group("the model").add_argument
    add("--formula", required=True, metavar="TEXT", help="response ~ expression")
    add("--start", metavar="NAME=VALUE", help="for each parameter; or a=1,b=2", **several)
    add("--bounds", metavar="NAME=LOW:HIGH", help="either end may be empty: b=0:", **several)
    add("--response", metavar="COLUMN", help="if the formula has no '~' (default: y)")
    add("--sigma", metavar="COLUMN|NUMBER", help="the responses' standard deviations")
    add("--absolute-sigma", action="store_true", help="sigma is known, not just up to a factor")
    add("--family", default="gaussian", choices=["gaussian", "bernoulli", "poisson"])
    add("--penalty", metavar="TEXT", help="a ridge weight: 0.1; by name: a=1,b=2; or a formula")
    add("--smoother", metavar="tangent|FILE", help="a file holds the q × n matrix, with commas")

    add = result.add_argument_group("the output").add_argument
    add("--level", type=float, default=0.95, help="of the intervals (default: 0.95)")
    add("--method", default="wilks", choices=["wilks", "wald", "sandwich", "bootstrap"])
    add("--diagnose", action="store_true", help="simulate which intervals can be trusted")
    add("--plot", type=Path, metavar="FILE", help="save data, bands, residuals and profiles")
    add("--json", action="store_true", help="print JSON instead of a table")

    add = result.add_argument_group("the file, where it leaves doubt").add_argument
    add("--sheet", metavar="NAME", help="of an Excel workbook")
    add("--separator", metavar="CHARACTER", help="or 'tab', or 'space'")
    add("--decimal", metavar="MARK", help="'.' or ','")
    add("--encoding", default="utf-8-sig", metavar="NAME", help="such as cp1252 (default: UTF-8)")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    add("--lines", metavar="RANGES", help="the lines or rows to use, such as 3-20,22-")
    return result


def _by_name(
    option: str, form: str, texts: Iterable[str], read: Callable[[str], T]
) -> dict[str, T]:
    found: dict[str, T] = {}
    for text in texts:
        for item in text.split(","):
            name, _, value = (part.strip(" `") for part in item.partition("="))
            if name in found:
                raise ValueError(f"{option} names {name!r} twice.")
            try:
                found[name] = read(value)
            except ValueError:
                raise ValueError(
                    f"{option} takes {form}, with decimal points, not {text!r}."
                ) from None
    return found


def _ends(text: str) -> tuple[float | None, float | None]:
    low, high = (float(end) if end.strip() else None for end in text.split(":"))
    return low, high


def _number_or_text(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _penalty(text: str | None, start: dict[str, float]) -> Any:
    from calming.inference.formula import CONSTANTS, parse

    if not isinstance(weight := _number_or_text(text), str):
        return weight
    if "=" in weight:
        return _by_name("--penalty", "NAME=WEIGHT", [weight], float)
    formula = parse(weight)
    if unknown := [name for name in formula.names if name not in start and name not in CONSTANTS]:
        raise ValueError(f"--penalty names {unknown[0]!r}, which is not a parameter.")
    return lambda params: formula(params, {})


def _smoother(text: str | None) -> Any:
    if text in (None, "identity", "tangent"):
        return text
    import pandas as pd

    try:
        return pd.read_csv(Path(text), header=None, dtype=float).to_numpy()
    except (OSError, ValueError) as error:
        raise ValueError(
            f"--smoother is 'tangent' or a file of numbers with commas and no header: {error}"
        ) from None


def keywords(options: argparse.Namespace) -> dict[str, Any]:
    """`start` and the keywords of `calming.fit`."""
    start = _by_name("--start", "NAME=VALUE", options.start, float)
    return {
        "start": start,
        "response": options.response,
        "sigma": _number_or_text(options.sigma),
        "absolute_sigma": options.absolute_sigma,
        "bounds": _by_name("--bounds", "NAME=LOW:HIGH", options.bounds, _ends) or None,
        "family": options.family,
        "penalty": _penalty(options.penalty, start),
        "smoother": _smoother(options.smoother),
    }
