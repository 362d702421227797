import os

# Tests run in parallel, so BLAS threads would only contend. Set before NumPy is imported.
os.environ.setdefault("OMP_NUM_THREADS", "1")

from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from helpers.studies import Study
from voxstate.synthetic import Voice, make_corpus, synthesize_utterance

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def speech():
    """Eight syllables of a synthetic voice, as float32 samples at 16 kHz."""
    rng = np.random.default_rng(1)
    return synthesize_utterance(Voice.from_rng(rng, 0.3), 8, rng).astype(np.float32)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """The manifest of a synthetic corpus: 24 speakers with 4 recordings each."""
    return make_corpus(tmp_path_factory.mktemp("corpus"), speakers=24, recordings=4, syllables=6)


@pytest.fixture
def study(tmp_path, corpus):
    return Study(tmp_path, corpus)


@pytest.fixture
def corpora():
    """The directory of the real corpora."""
    if not os.environ.get("VOXSTATE_CORPORA"):
        pytest.skip("VOXSTATE_CORPORA is not set to the directory of the real corpora")
    return Path(os.environ["VOXSTATE_CORPORA"]).absolute()


@pytest.fixture
def tiny_encoder():
    """A function that saves a tiny encoder with random weights, and returns its directory."""
    transformers = pytest.importorskip("transformers")

    def save_encoder(parent_directory, model_type):
        model_directory = parent_directory / model_type
        parameters = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
        if model_type == "whisper":
            parameters |= {"encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "init_std": 0.3}
            parameters |= {"decoder_layers": 2, "decoder_attention_heads": 2, "vocab_size": 24}
            parameters |= dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 17)
            parameters |= {"decoder_start_token_id": 18, "begin_suppress_tokens": None}
        else:
            parameters |= {
                "intermediate_size": 16,
                "conv_dim": [8] * 7,
                "num_conv_pos_embedding_groups": 2,
            }
        config = transformers.AutoConfig.for_model(model_type, **parameters)
        transformers.set_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(model_directory)
        if model_type == "whisper":
            transformers.GenerationConfig(
                decoder_start_token_id=18,
                eos_token_id=17,
                lang_to_id={"<|en|>": 19, "<|zh|>": 20},
                task_to_id={"translate": 21, "transcribe": 22},
                no_timestamps_token_id=23,
                is_multilingual=True,
            ).save_pretrained(model_directory)
        return model_directory

    return save_encoder


def pytest_runtest_setup(item):
    if item.get_closest_marker("download") and not os.environ.get("VOXSTATE_ONLINE"):
        pytest.skip("set VOXSTATE_ONLINE=1 to run the tests that download")
