"""The scenarios that ship with the workflow, and how a preset changes them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from calming.study.scenario import Scenario

WORKFLOW = Path(__file__).parents[3] / "workflow"


def entries() -> dict[str, Any]:
    """Every shipped scenario's config entry, by name."""
    files = sorted((WORKFLOW / "config" / "scenarios").glob("*.yaml"))
    return {
        name: entry
        for file in files
        for name, entry in yaml.safe_load(file.read_text("utf-8")).items()
    }


def resolve(name: str, entry: Mapping[str, Any], preset: str, seed: int = 0) -> Scenario:
    """An entry under a preset, whose keys replace the entry's and whose `settings` extend them."""
    common = {key: value for key, value in entry.items() if key != "presets"}
    override = entry.get("presets", {}).get(preset, {})
    settings = common.get("settings", {}) | override.get("settings", {})
    return Scenario(**(common | override | {"name": name, "seed": seed, "settings": settings}))


def shipped(name: str, preset: str = "default") -> Scenario:
    return resolve(name, entries()[name], preset)
