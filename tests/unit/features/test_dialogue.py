"""Turn-taking features."""

from types import SimpleNamespace

import numpy as np

from voxstate.features.dialogue import TalkShareExtractor, TurnsExtractor

CLIP = SimpleNamespace(id="a", turn_measures={"turn_median_s": 2.0, "talk_share": 0.5})


def test_turns_extractor_returns_log_measures_and_nan_for_missing_ones():
    features = TurnsExtractor().apply([CLIP])
    assert features.names[0] == "turns.log_turn_median_s"
    assert set(features.blocks) == {"turns"}
    np.testing.assert_allclose(features.matrix, [[np.log(3), np.nan, np.nan, np.nan]], rtol=1e-6)


def test_talk_share_extractor_names_its_feature_after_its_group():
    features = TalkShareExtractor().apply([CLIP])
    assert features.names.tolist() == ["share.log_talk_share"]
    assert features.blocks.tolist() == ["share"]
