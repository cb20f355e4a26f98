"""Which function checks which claim on which experiment."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from calming.claims.findings import Finding

Function = TypeVar("Function", bound=Callable[[Any], Iterable[Finding]])


class Checker(NamedTuple):
    function: Callable[[Any], Iterable[Finding]]
    experiment: type
    sweep: bool


_CHECKERS: dict[str, list[Checker]] = {}


def claim(name: str, experiment: type, *, sweep: bool = False) -> Callable[[Function], Function]:
    """Register a function that checks the claim `name` on experiments of a class.

    It is given one `Run`, or with `sweep` the list of a scenario's runs, and yields findings.
    Write `name` as a literal: the workflow finds it without importing the module.
    """

    def register(function: Function) -> Function:
        _CHECKERS.setdefault(name, []).append(Checker(function, experiment, sweep))
        return function

    return register


@cache
def claim_modules() -> dict[str, list[str]]:
    """The modules that check each claim."""
    package = Path(__file__).parent
    modules: dict[str, list[str]] = {}
    for path in sorted(package.rglob("*.py")):
        module = ".".join([__package__, *path.relative_to(package).with_suffix("").parts])
        names = re.findall(r'^@claim\(\s*"([^"]+)"', path.read_text("utf-8"), re.MULTILINE)
        for name in dict.fromkeys(names):
            modules.setdefault(name, []).append(module)
    return modules


def checkers(name: str, experiment: type) -> list[Checker]:
    """The checks of a claim that apply to an experiment, in an order that imports cannot change."""
    for module in claim_modules().get(name, []):
        import_module(module)
    found = [c for c in _CHECKERS.get(name, []) if issubclass(experiment, c.experiment)]
    if not found:
        raise ValueError(f"claim {name!r} has no check for the experiment {experiment.__name__}")
    return sorted(found, key=lambda checker: checker.function.__module__)
