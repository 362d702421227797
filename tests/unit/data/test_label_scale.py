"""The setting `scale`."""

import pytest

from helpers.studies import write_rows
from voxstate.config.loading import load_settings, split_by_target
from voxstate.core.errors import InputError
from voxstate.data.study import read_study
from voxstate.data.view_builders import build_ground_truth_view


@pytest.fixture
def read_studies(tmp_path):
    """A function that returns (study, settings) for each target of a table of ten people."""
    rows = [{"speaker": f"p{index}", "a": 10 * index, "b": index - 5} for index in range(10)]
    write_rows(tmp_path / "rows.csv", rows)

    def read_with_settings(**config):
        layers = split_by_target({"manifest": str(tmp_path / "rows.csv"), **config})
        all_settings = [load_settings(layer)[0] for layer in layers]
        return [(read_study(settings), settings) for settings in all_settings]

    return read_with_settings


def test_each_target_has_its_own_scale(read_studies):
    studies = read_studies(target=["a", "b"], scale={"b": [-5, 5]})
    assert [build_ground_truth_view(*pair).scale for pair in studies] == [None, [-5, 5]]
    assert not any(study.manifest.errors for study, _ in studies)


@pytest.mark.parametrize("thresholds", [None, {"low": 40, "high": 50}])
def test_labels_outside_scale_are_errors(read_studies, thresholds):
    ((study, settings),) = read_studies(target="a", scale=[10, 80], thresholds=thresholds)
    below, above = study.manifest.errors
    assert "'0' is outside the scale of a, 10 to 80" in below
    assert "'90' is outside" in above
    assert build_ground_truth_view(study, settings).scale == (None if thresholds else [10, 80])


@pytest.mark.parametrize(
    ("scale", "message"),
    [
        ([0, 100], "name the target of each scale"),
        ({"c": [0, 1]}, "'c' is none of the targets"),
        ({"a": [100, 0]}, "MIN < MAX"),
        (100, "MIN < MAX"),
    ],
)
def test_invalid_scale_is_refused(read_studies, scale, message):
    with pytest.raises(InputError, match=message):
        read_studies(target=["a", "b"], scale=scale)
