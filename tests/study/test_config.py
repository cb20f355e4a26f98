import pytest

from calming.study import presets
from calming.study.config import checked, scenarios
from calming.study.errors import StudyError
from calming.study.guards import check_memory
from calming.study.planning import make_plan


def chosen(**config):
    return {scenario.name: scenario for scenario in scenarios(checked(config))}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"presets": "smoke"}, r"key presets: .*Did you mean preset\?"),
        ({"preset": "smoky"}, "key preset: 'smoky' is not one of"),
        ({"seed": -1}, "key seed: -1 is less than"),
        ({"chunk": "many"}, "key chunk: 'many' is not of type"),
        ({"claims": "thm-2.44"}, "key claims: .*Did you mean thm-2.4"),
        ({"only": "logistc"}, "key only: .*Did you mean logistic"),
        ({"only": "poisson", "preset": "smoke"}, "key only: poisson is left out"),
        ({"only": "poisson", "claims": "thm-3.3"}, "key claims: no scenario .* checks thm-3.3"),
        ({"scenarios": {"../up": {}}}, r"key scenarios: '\.\./up' does not match"),
        ({"scenarios": {"logistc": {"tile": 5}}}, "key scenarios.logistc: .*Did you mean logistic"),
        ({"scenarios": {"logistic": {"presets": {"big": {}}}}}, "key scenarios.logistic.presets"),
    ],
)
def test_a_mistake_at_the_top_names_its_key(config, message):
    with pytest.raises(StudyError, match=message):
        chosen(**config)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"replicate": 5}, r"replicate: .*Did you mean replicates\?"),
        ({"replicates": -5}, "replicates: .*not -5"),
        ({"experiment": "gml.Glm"}, "experiment: .*Did you mean glm"),
        ({"experiment": "glm.Gml"}, "experiment: there is no experiment"),
        ({"experiment": "sls.Sls"}, "experiment: there is no experiment"),
        ({"experiment": "examples.Example"}, "replicates: must be 0"),
        ({"claims": ["thm-99"]}, "claims: there is no claim 'thm-99'"),
        ({"claims": ["thm-4.1"]}, "claims: .*no check for the experiment Glm"),
        ({"settings": {"family": "binomial"}}, "settings.family: .*not 'binomial'"),
        ({"settings": {"family": "poisson"}}, "settings.coefficients: Field required"),
        ({"sweep": [{"n": 10}, {"n": 20, "rws": 5}]}, "sweep.1.rws: there is no such key"),
        ({"sweep": [{"n": 11}]}, "settings: n: must be a multiple"),
        ({"sweep": [{"n": 10}, {"n": 10}]}, "sweep: two entries have the label 'n=10'"),
    ],
)
def test_a_mistake_in_a_scenario_names_its_key(entry, change, message):
    with pytest.raises(StudyError, match=f"key scenarios.tiny.{message}"):
        make_plan(checked({"only": "tiny", "scenarios": {"tiny": entry | change}}))


@pytest.mark.parametrize("preset", ["smoke", "default", "full"])
def test_the_shipped_studies_are_valid_and_fit_their_memory(preset):
    plan = make_plan(checked({"preset": preset}))
    check_memory(plan, 20_000 if preset == "full" else 2_000)
    for name, task in plan.tasks.items():
        assert task.scenario == presets.shipped(name, preset)


def test_smoke_holds_the_marked_scenarios_and_the_users_own(entry):
    marked = {name for name, e in presets.entries().items() if "smoke" in e.get("presets", {})}
    config = {"tiny": entry, "poisson": {"tile": 5}, "logistic": None}
    assert set(chosen(preset="smoke", scenarios=config)) == marked - {"logistic"} | {"tiny"}


def test_a_claim_selects_just_its_scenarios():
    wanted = {name for name, entry in presets.entries().items() if "thm-3.3" in entry["claims"]}
    found = chosen(claims="thm-3.3")
    assert set(found) == wanted and all(s.claims == ["thm-3.3"] for s in found.values())
    assert chosen(claims="thm-3.3, thm-2.4")["logistic"].claims == ["thm-2.4", "thm-3.3"]


def test_the_users_change_wins_over_the_preset():
    change = {"logistic": {"replicates": 7, "settings": {"x": 3}}}
    scenario = chosen(preset="full", scenarios=change)["logistic"]
    assert scenario.replicates == 7
    assert scenario.settings == presets.shipped("logistic").settings | {"x": 3}


def test_notebooks_are_turned_off_as_on_the_command_line():
    assert checked({})["notebooks"] and not checked({"notebooks": "false"})["notebooks"]


def test_replicates_leave_enumerations_alone():
    found = chosen(replicates=1e3)
    assert (found["logistic"].replicates, found["bernoulli"].replicates) == (1000, 0)
