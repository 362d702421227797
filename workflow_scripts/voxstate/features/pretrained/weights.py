"""A pretrained model as NumPy arrays, so that jobs and saved models need no network access."""

import contextlib
import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, ClassVar

import numpy as np

from voxstate.core.errors import InputError

ARCHITECTURES = ("whisper", "wav2vec2", "hubert", "wavlm")
# Parts of the names of weights that a checkpoint may omit. Only training uses the mask embedding.
OPTIONAL_WEIGHTS = (".decoder.", "proj_out.", "masked_spec_embed")


@dataclass(frozen=True)
class DecoderWeights:
    """Whisper's decoder, and the ids of its special tokens."""

    type_tag: ClassVar[str] = "decoder_weights"

    state: dict[str, np.ndarray]  # the state dict
    start_token: int
    language_tokens: list[int]  # empty in an English-only model
    task_tokens: list[int]  # the prompt after the language: transcribe, without timestamps
    end_token: int


@dataclass(frozen=True)
class EncoderWeights:
    """A pretrained encoder and, optionally, its decoder."""

    type_tag: ClassVar[str] = "encoder_weights"

    name: str
    revision: str  # the hub's commit hash, or a digest of a local directory's weights
    config: str  # the transformers config, as JSON
    state: dict[str, np.ndarray]  # the state dict
    decoder: DecoderWeights | None


def fetch_encoder(model: str, revision: str | None, decoder: bool) -> EncoderWeights:
    """Return the weights of `model`, a Hugging Face hub name at `revision` or a local directory.

    With `decoder`, Whisper's decoder is included if the checkpoint has one. Raises InputError if
    the model cannot be loaded.
    """
    import transformers
    from safetensors import SafetensorError

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    is_local = Path(model).is_dir()
    try:
        if is_local:
            _check_no_lfs_pointers(Path(model))
        else:
            revision = _resolve_commit_hash(model, revision)
        config = transformers.AutoConfig.from_pretrained(
            model, revision=revision, trust_remote_code=False
        )
        if config.model_type not in ARCHITECTURES:
            raise ValueError(f"it is a {config.model_type} model")
        is_whisper = config.model_type == "whisper"
        needs_decoder = is_whisper and decoder
        if needs_decoder and not is_local:
            _download_generation_config(model, revision)
        loader = transformers.AutoModelForSpeechSeq2Seq if is_whisper else transformers.AutoModel
        network, loading_info = loader.from_pretrained(
            model,
            revision=revision,
            trust_remote_code=False,
            dtype="float32",
            output_loading_info=True,
        )
        _check_encoder_loaded(loading_info)
    except (OSError, ValueError, RuntimeError, SafetensorError, UnpicklingError) as error:
        raise InputError(
            f"encoder.model '{model}' cannot be loaded: {error}\n"
            "Set it to the hub name or the directory of a Whisper, wav2vec2, HuBERT or WavLM model."
        ) from None
    state = _to_numpy_state(network.model.encoder if is_whisper else network)

    decoder_weights = None
    if needs_decoder:
        # A checkpoint that was fine-tuned as a classifier would get a randomly initialized decoder.
        if not any(".decoder." in key for key in loading_info["missing_keys"]):
            decoder_weights = _extract_decoder_weights(network)
        if decoder_weights is None:
            logging.getLogger("voxstate").warning(
                "encoder.model '%s' has no decoder or no generation_config.json. Only its encoder "
                "is used.",
                model,
            )

    if is_local:
        model = Path(model).resolve().name
        revision = _hash_weights(state, decoder_weights)
        config.name_or_path = model  # saved models are shared, and a full path can name a person
    return EncoderWeights(
        name=model,
        revision=str(revision),
        config=config.to_json_string(use_diff=False),
        state=state,
        decoder=decoder_weights,
    )


def _resolve_commit_hash(model: str, revision: str | None) -> str:
    import huggingface_hub

    # The hub's cache stores a file in a directory that is named after its commit.
    config_path = huggingface_hub.hf_hub_download(model, "config.json", revision=revision)
    return Path(config_path).parent.name


def _download_generation_config(model: str, revision: str | None) -> None:
    """Download the file if it exists. transformers would treat a failed download as its absence."""
    import huggingface_hub.errors

    with contextlib.suppress(huggingface_hub.errors.RemoteEntryNotFoundError):
        huggingface_hub.hf_hub_download(model, "generation_config.json", revision=revision)


def _check_no_lfs_pointers(directory: Path) -> None:
    """Raise ValueError if a weights file in `directory` is a Git LFS pointer.

    Only the format that would be loaded is checked: a clone may leave the others unfetched.
    """
    weights_paths = sorted(directory.glob("*.safetensors"))
    if not weights_paths:
        weights_paths = sorted(directory.glob("pytorch_model*"))
    for path in weights_paths:
        if path.stat().st_size < 1024 and b"git-lfs" in path.read_bytes():
            raise ValueError(f"{path.name} is a Git LFS pointer; fetch it with `git lfs pull`")


def _check_encoder_loaded(loading_info: dict[str, Any]) -> None:
    """Raise ValueError if encoder weights are missing, which transformers would leave random."""
    missing_keys = sorted(
        key
        for key in loading_info["missing_keys"]
        if not any(part in key for part in OPTIONAL_WEIGHTS)
    )
    if not missing_keys:
        return
    message = (
        f"its checkpoint lacks {len(missing_keys)} of the encoder's weights, such as "
        f"'{missing_keys[0]}'"
    )
    if unexpected_keys := loading_info["unexpected_keys"]:
        message += f", and has unexpected weights, such as '{min(unexpected_keys)}'"
    raise ValueError(message)


def _to_numpy_state(network: Any) -> dict[str, np.ndarray]:
    return {name: tensor.contiguous().numpy() for name, tensor in network.state_dict().items()}


def _hash_weights(state: dict[str, np.ndarray], decoder: DecoderWeights | None) -> str:
    arrays = list(state.values())
    if decoder:
        arrays += decoder.state.values()
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return f"sha256:{digest.hexdigest()}"


def _extract_decoder_weights(whisper: Any) -> DecoderWeights | None:
    """Return the decoder of `whisper`, or None if its generation config has no prompt tokens."""
    config = whisper.generation_config.to_dict()
    if config.get("no_timestamps_token_id") is None:
        return None
    language_tokens = sorted((config.get("lang_to_id") or {}).values())
    transcribe_tokens = [config["task_to_id"]["transcribe"]] if language_tokens else []
    return DecoderWeights(
        state=_to_numpy_state(whisper.model.decoder),
        start_token=config["decoder_start_token_id"],
        language_tokens=language_tokens,
        task_tokens=[*transcribe_tokens, config["no_timestamps_token_id"]],
        end_token=int(np.ravel(config["eos_token_id"])[0]),
    )
