"""The scenarios that ship with the workflow, and how a preset changes them."""

from collections.abc import Mapping
from typing import Any

import yaml

from calming.study.errors import StudyError
from calming.study.layout import WORKFLOW
from calming.study.scenario import Scenario


def entries() -> dict[str, Any]:
    """Every shipped scenario's config entry, by name."""
    found: dict[str, Any] = {}
    for file in sorted((WORKFLOW / "config" / "scenarios").glob("*.yaml")):
        more = yaml.safe_load(file.read_text("utf-8"))
        if twice := found.keys() & more.keys():
            raise StudyError(f"{file}: the scenario {min(twice)!r} is in another file too")
        found |= more
    return found


def overlay(entry: Mapping[str, Any], override: Mapping[str, Any]) -> dict[str, Any]:
    """`entry` with the keys of `override` in place of its own, but its `settings` extended."""
    settings = entry.get("settings", {}) | override.get("settings", {})
    return {**entry, **override, "settings": settings}


def under_preset(entry: Mapping[str, Any], preset: str) -> dict[str, Any]:
    common = {key: value for key, value in entry.items() if key != "presets"}
    return overlay(common, entry.get("presets", {}).get(preset, {}))


def resolve(name: str, entry: Mapping[str, Any], preset: str, seed: int = 0) -> Scenario:
    return Scenario(**(under_preset(entry, preset) | {"name": name, "seed": seed}))


def shipped(name: str, preset: str = "default") -> Scenario:
    return resolve(name, entries()[name], preset)
