import pytest

from voxstate.config.loading import load_settings


# The digests were computed by release 0.6.0. Saved models store them, so they must not change.
@pytest.mark.parametrize(
    ("overrides", "expected_digest"),
    [
        ({}, "3114621023e2ecd6"),
        ({"manifest": "./data/../m.csv"}, "3114621023e2ecd6"),
        ({"task": "classification"}, "a851d448e114186f"),
        ({"thresholds": {"low": 9, "high": 20}}, "c353b6a7066316cc"),
        ({"thresholds": {"low": -1e-7, "high": 1e16}}, "45f48b67be3a9c68"),
        ({"target": "parent's rating"}, "da4d76c11ab5b2ef"),
        ({"manifest": "C:\\données\\m.csv", "target": "'a\"\t\xa0\u200b评分"}, "f0aa481181ff164e"),
    ],
)
def test_identity_matches_release_0_6_0(overrides, expected_digest):
    settings, _ = load_settings({"manifest": "m.csv", "target": "y"} | overrides)
    assert settings.identity == expected_digest
