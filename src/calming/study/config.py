"""From the user's config to the scenarios of a study, with mistakes named by their key."""

import difflib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import yaml
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from pydantic import ValidationError

from calming.claims.registry import claim_modules
from calming.study import presets
from calming.study.errors import StudyError
from calming.study.layout import WORKFLOW
from calming.study.scenario import Scenario

Config = dict[str, Any]


def mistake(key: str, message: str) -> StudyError:
    return StudyError(f"config key {key}: {message}")


def require_known(key: str, kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    choices = sorted(known)
    for name in names:
        if name not in choices:
            near = difflib.get_close_matches(str(name), choices)
            hint = f"Did you mean {' or '.join(near)}?" if near else f"Known: {', '.join(choices)}."
            raise mistake(key, f"there is no {kind} {name!r}. {hint}")


@contextmanager
def naming(key: str, places: Mapping[str, str] | None = None) -> Iterator[None]:
    """Report pydantic's findings under `key`, or for some fields under their own `places`."""
    try:
        yield
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            path = [str(part) for part in fault["loc"]]
            place = (places or {}).get(path[0], key) if path else key
            text = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                text = "there is no such key"
            elif fault["type"] not in ("missing", "value_error"):
                text += f", not {fault['input']!r}"
            lines.append(str(mistake(".".join([place, *path]), text)))
        raise StudyError("\n".join(lines)) from None


def checked(config: Mapping[str, Any]) -> Config:
    """The config with its defaults, after the schema has passed it."""
    schema = yaml.safe_load((WORKFLOW / "config" / "schema.yaml").read_text("utf-8"))
    plain = json.loads(json.dumps(config, default=str))
    if fault := best_match(Draft202012Validator(schema).iter_errors(plain)):
        path = [str(part) for part in fault.absolute_path]
        if fault.validator == "additionalProperties":
            for name in fault.instance:
                require_known(".".join([*path, name]), "key", [name], fault.schema["properties"])
        raise mistake(".".join(path), fault.message)
    full = {key: rule["default"] for key, rule in schema["properties"].items()} | plain
    for key in ("claims", "only"):
        names = re.findall(r"[^,\s]+", full[key]) if isinstance(full[key], str) else full[key]
        full[key] = sorted(set(names))
    full["notebooks"] = full["notebooks"] in (True, "true")
    # The command line reads 1e6 as a float.
    return full | {key: full[key] and int(full[key]) for key in ("seed", "replicates", "chunk")}


def _own_entries(config: Config) -> dict[str, Any]:
    from calming.study.own_model import OwnModel, entry

    found = {}
    for name, model in config["models"].items():
        with naming(f"models.{name}"):
            found[name] = entry(name, OwnModel.model_validate(model))
    return found


def _entries(config: Config) -> dict[str, dict[str, Any] | None]:
    """Each scenario under the preset, with the user's changes on top, or None if left out."""
    preset, shipped = config["preset"], presets.entries()
    own = _own_entries(config) if config["models"] else {}
    if taken := own.keys() & shipped.keys():
        raise mistake(f"models.{min(taken)}", "a shipped scenario has this name")
    found: dict[str, dict[str, Any] | None] = {}
    known = shipped | own
    for name in known | config["scenarios"]:
        entry = known.get(name, {})
        changes = config["scenarios"].get(name, {})
        in_preset = preset != "smoke" or name not in shipped or "smoke" in entry.get("presets", {})
        if changes is None or not in_preset:
            found[name] = None
            continue
        layers = (presets.under_preset(layer, preset) for layer in (entry, changes))
        found[name] = presets.overlay(*layers)
    for name, changes in config["scenarios"].items():
        if "experiment" not in (changes or {}):
            require_known(f"scenarios.{name}", "scenario to change,", [name], known)
    return found


def scenarios(config: Config) -> list[Scenario]:
    """The scenarios that a checked config asks for, each with only the claims that it asks for."""
    entries, asked, preset = _entries(config), config["claims"], config["preset"]
    require_known("only", "scenario", config["only"], entries)
    require_known("claims", "claim", asked, claim_modules())
    chosen = []
    for name in config["only"] or sorted(name for name in entries if entries[name] is not None):
        if (entry := entries[name]) is None:
            raise mistake("only", f"{name} is left out of this study (preset {preset})")
        with naming(f"scenarios.{name}"):
            scenario = Scenario(**(entry | {"name": name, "seed": config["seed"]}))
        claims = [claim for claim in scenario.claims if not asked or claim in asked]
        replicates = scenario.replicates and (config["replicates"] or scenario.replicates)
        if claims or not asked:
            require_known(f"scenarios.{name}.claims", "claim", claims, claim_modules())
            chosen.append(scenario.model_copy(update={"claims": claims, "replicates": replicates}))
    if unchecked := set(asked).difference(*(scenario.claims for scenario in chosen)):
        raise mistake(
            "claims", f"no scenario in this study (preset {preset}) checks {min(unchecked)}"
        )
    if not chosen:
        raise mistake("scenarios", "every scenario is left out")
    return chosen
