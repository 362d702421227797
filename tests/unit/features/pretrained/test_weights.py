"""Loading of checkpoints, with tiny randomly initialized models."""

import shutil

import numpy as np
import pytest

from voxstate.core.errors import InputError
from voxstate.features.pretrained.weights import fetch_encoder

transformers = pytest.importorskip("transformers")


def fetch_weights(directory):
    return fetch_encoder(str(directory), revision=None, decoder=True)


def test_fetch_encoder_omits_decoder_of_classifier_checkpoint(tmp_path, tiny_encoder):
    full_directory = tiny_encoder(tmp_path, "whisper")
    classifier_directory = tmp_path / "classifier"
    classifier = transformers.WhisperForAudioClassification.from_pretrained(full_directory)
    classifier.save_pretrained(classifier_directory)
    shutil.copy(full_directory / "generation_config.json", classifier_directory)
    full_weights = fetch_weights(full_directory)
    classifier_weights = fetch_weights(classifier_directory)
    assert full_weights.decoder
    assert not classifier_weights.decoder
    np.testing.assert_array_equal(
        classifier_weights.state["conv1.weight"], full_weights.state["conv1.weight"]
    )


def test_fetch_encoder_rejects_unsupported_architecture(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="it is a bert model"):
        fetch_weights(tmp_path)


@pytest.mark.parametrize("architecture", ["whisper", "wav2vec2"])
def test_fetch_encoder_rejects_unloadable_weights(tmp_path, tiny_encoder, architecture):
    from safetensors.numpy import load_file, save_file

    directory = tiny_encoder(tmp_path, architecture)
    path = directory / "model.safetensors"
    renamed_state = {f"module.{name}": array.copy() for name, array in load_file(path).items()}
    save_file(renamed_state, path, {"format": "pt"})
    with pytest.raises(InputError, match="lacks .* of the encoder's weights"):
        fetch_weights(directory)

    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    with pytest.raises(InputError, match="Git LFS pointer"):
        fetch_weights(directory)

    path.write_text("something else")
    with pytest.raises(InputError, match="cannot be loaded"):
        fetch_weights(directory)
