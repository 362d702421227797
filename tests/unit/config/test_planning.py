"""The effect of settings on the planned jobs. No job runs."""

import pytest

from voxstate.config.loading import get_systems_to_run, load_settings
from voxstate.core.errors import InputError
from voxstate.workflow.study_plan import StudyPlan


@pytest.fixture
def config(corpus):
    return {"manifest": str(corpus), "target": "severity"}


def build_plan(config):
    (target_plan,) = StudyPlan(config).target_plans
    return target_plan


def test_sweep_shares_jobs_upstream_of_swept_setting(config):
    system = {"vectors": ["ivector"], "sweep": {"ivector.rank": [4, 8]}}
    config |= {"run": ["mine"], "systems": {"mine": system}}
    systems = get_systems_to_run(*load_settings(config))
    assert list(systems) == ["mine-rank-4", "mine-rank-8", "mean"]
    targets = build_plan(config).targets
    assert len(set(targets["ubm"])) == 2
    assert len(set(targets["ivectors"])) == 4


def test_larger_ensemble_reuses_member_jobs(config):
    def get_member_keys(member_count):
        plan = build_plan(config | {"run": ["clustered"], "dnn": {"members": member_count}})
        jobs = plan.planner.plan_pools(plan.systems["clustered"], plan.views.fold_batches[0])
        return {job.wildcards["model"] for job in jobs}

    assert get_member_keys(3) < get_member_keys(5)


def test_planning_reports_missing_extra(config, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert build_plan(config).get_requested_outputs("all")
    with pytest.raises(InputError, match=r"\[opensmile\].* research use only"):
        build_plan(config | {"run": ["compare_svr"]})


@pytest.mark.parametrize(
    ("setting", "misspelt_name", "expected_name"),
    [("vectors", "ivectr", "ivector"), ("models", "grp", "gpr")],
)
def test_unknown_component_error_suggests_nearest_name(
    config, setting, misspelt_name, expected_name
):
    with pytest.raises(InputError, match=f"Did you mean '{expected_name}'"):
        build_plan(config | {"systems": {"default": {setting: [misspelt_name]}}})
