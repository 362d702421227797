import pytest

from voxstate.config.loading import load_settings
from voxstate.data.study import read_study


@pytest.fixture
def load_study(tmp_path):
    """A function that writes a manifest and returns its study, whose default target is `score`."""

    def load_study(content=None, filename="m.csv", **settings):
        """Write `content` (rows, text or bytes) to `filename`; None keeps the existing file."""
        manifest_path = tmp_path / filename
        if isinstance(content, list):
            content = "".join(",".join(map(str, row)) + "\n" for row in content)
        if isinstance(content, str):
            content = content.encode()
        if content is not None:
            manifest_path.write_bytes(content)
        config = {"manifest": str(manifest_path), "target": "score", **settings}
        validated_settings, _ = load_settings(config)
        return read_study(validated_settings)

    return load_study
