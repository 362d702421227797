import pytest

from voxstate.config.loading import get_systems_to_run, load_settings
from voxstate.core.errors import InputError


def run_sweep(sweep):
    study = {"manifest": "m.csv", "target": "y", "run": "mine"}
    return get_systems_to_run(*load_settings(study | {"systems": {"mine": {"sweep": sweep}}}))


def test_sweep_names_and_configures_each_combination():
    systems = run_sweep({"ivector.rank": [4, 8], "models": [["svm", "gpr"], "dnn"]})
    assert [(name, system.ivector.rank, system.models) for name, system in systems.items()] == [
        ("mine-rank-4-models-svm+gpr", 4, ["svm", "gpr"]),
        ("mine-rank-4-models-dnn", 4, ["dnn"]),
        ("mine-rank-8-models-svm+gpr", 8, ["svm", "gpr"]),
        ("mine-rank-8-models-dnn", 8, ["dnn"]),
        ("mean", 200, ["mean"]),
    ]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"ivector.rank": list(range(1, 202))}, "more than 200 combinations"),
        ({"ivector.rnak": [4]}, "systems.mine.ivector: .* Did you mean 'rank'"),
    ],
)
def test_sweep_rejects_invalid_grid(sweep, message):
    with pytest.raises(InputError, match=message):
        run_sweep(sweep)
