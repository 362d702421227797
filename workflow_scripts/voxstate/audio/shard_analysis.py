"""One pass over a shard's audio, which collects errors, analyses and a cache of decoded audio."""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from voxstate.audio.clip import Clip
from voxstate.audio.endpointing import SpeechEndpoints
from voxstate.audio.preprocessing import load_recording, read_source
from voxstate.audio.quality import QUALITY_METRIC_NAMES
from voxstate.audio.reading import Audio
from voxstate.audio.source import AudioSource
from voxstate.core.augmentation_ids import get_original_id
from voxstate.core.errors import BadAudioError, UndeclaredChannelError
from voxstate.core.file_signature import require_unchanged_file
from voxstate.runtime.progress import track_progress


@dataclass(frozen=True)
class ShardAnalysis:
    """The analyses of a shard. Per-recording fields have one entry for each of `sources`."""

    LARGE = ("decoded", "fingerprints")  # fields that a job can skip when it loads the artifact

    errors: dict[str, str]  # why each unusable recording was rejected, by id
    ambiguous_channel_ids: list[str]  # the ids in `errors` that only need a `channel`
    sources: list[AudioSource]  # the usable recordings
    # The stacked fields of RecordingAnalysis.
    quality_metrics: np.ndarray
    max_frequency_hz: np.ndarray
    background_spectrum: np.ndarray
    checksums: np.ndarray
    cepstral_statistics: np.ndarray
    endpoints: list[SpeechEndpoints]
    dropout_seconds: list[float]
    rate: int
    fingerprints: np.ndarray  # concatenated
    frame_counts: list[int]  # the length of each fingerprint
    # Lossy audio is slow to decode, so it is cached here, concatenated, as float16. The length is
    # 0 for lossless audio, and for audio with dropouts, which only some systems remove.
    decoded: np.ndarray
    decoded_lengths: list[int]

    def iter_clips(self, margin: float | None) -> Iterator[Clip]:
        """Yield a clip for each source, trimmed to `margin` seconds, or untrimmed if it is None."""
        cached_samples = _split_by_lengths(self.decoded, self.decoded_lengths)
        for row, source in enumerate(track_progress(self.sources, "recordings")):
            yield Clip(
                id=source.id,
                rate=self.rate,
                load_samples=functools.partial(
                    _load_samples, source, cached_samples[row], self.rate
                ),
                endpoints=self.endpoints[row],
                margin=margin,
                quality_metrics=self.quality_metrics[row],
                max_frequency_hz=self.max_frequency_hz[row],
                turn_measures=source.turn_measures,
            )

    def get_cached_audio(self, ids: Collection[str]) -> dict[str, Audio]:
        """Return the float16 audio of those of `ids` that are cached, by id."""
        cached_samples = _split_by_lengths(self.decoded, self.decoded_lengths)
        audio_by_id = {}
        for source, samples, metric_values in zip(
            self.sources, cached_samples, self.quality_metrics, strict=True
        ):
            if source.id in ids and len(samples):
                metrics = dict(zip(QUALITY_METRIC_NAMES, metric_values.tolist(), strict=True))
                audio_by_id[source.id] = Audio(
                    samples=samples.copy(),
                    source_rate=int(metrics["rate"]),
                    channel_count=int(metrics["channels"]),
                    clipped_fraction=metrics["clipping"],
                    is_lossy=True,
                )
        return audio_by_id

    def get_speech_types(self) -> dict[str, str]:
        """Return the `speech_type` of each source, by id."""
        pairs = zip(self.sources, self.endpoints, strict=True)
        return {source.id: endpoints.speech_type for source, endpoints in pairs}

    def split_fingerprints(self) -> list[np.ndarray]:
        """Return the fingerprint of each source."""
        return _split_by_lengths(self.fingerprints, self.frame_counts)


def _split_by_lengths(values: np.ndarray, lengths: list[int]) -> list[np.ndarray]:
    return np.split(values, np.cumsum(lengths, dtype=int))[:-1]


def _check_file_signature(source: AudioSource) -> None:
    if source.file_signature is not None:
        require_unchanged_file(source.path, source.file_signature)


def _load_samples(source: AudioSource, cached_samples: np.ndarray, rate: int) -> np.ndarray:
    if len(cached_samples):
        return cached_samples
    _check_file_signature(source)
    return read_source(source, rate).samples


def analyze_shard(
    sources: list[AudioSource],
    rate: int,
    close_dropouts: bool = True,
    originals: Mapping[str, Audio] | None = None,
    trim_by_level: bool = False,
) -> ShardAnalysis:
    """Load and analyze `sources` at `rate` Hz, without their dropouts if `close_dropouts`.

    An unusable recording is listed in `errors`. `originals` is cached audio by id, which saves
    decoding the file again for each augmentation. It does not change the result.
    `trim_by_level` is as in `analyze_recording`.
    """
    errors = {}
    ambiguous_channel_ids = []
    usable_sources = []
    analyses = []
    dropout_seconds = []
    decoded = bytearray()  # grows in place, unlike a concatenation of arrays
    decoded_lengths = []
    for source in track_progress(sources, "recordings"):
        _check_file_signature(source)
        original = originals.get(get_original_id(source.id)) if originals else None
        if original is not None:
            original = replace(original, samples=original.samples.astype(np.float32))
        try:
            recording = load_recording(source, rate, close_dropouts, original, trim_by_level)
        except BadAudioError as error:
            errors[source.id] = str(error)
            if isinstance(error, UndeclaredChannelError):
                ambiguous_channel_ids.append(source.id)
            continue
        usable_sources.append(source)
        analyses.append(recording.quality)
        dropout_seconds.append(recording.dropout_seconds)
        if recording.audio.is_lossy and not recording.dropout_seconds:
            decoded += recording.audio.samples.astype(np.float16).data
            decoded_lengths.append(len(recording.audio.samples))
        else:
            decoded_lengths.append(0)
    fingerprints = [analysis.fingerprint for analysis in analyses]
    return ShardAnalysis(
        errors=errors,
        ambiguous_channel_ids=ambiguous_channel_ids,
        sources=usable_sources,
        quality_metrics=np.array([analysis.quality_metrics for analysis in analyses]),
        max_frequency_hz=np.array([analysis.max_frequency_hz for analysis in analyses]),
        background_spectrum=np.array([analysis.background_spectrum for analysis in analyses]),
        checksums=np.array([analysis.checksum for analysis in analyses], str),
        cepstral_statistics=np.array([analysis.cepstral_statistics for analysis in analyses]),
        endpoints=[analysis.endpoints for analysis in analyses],
        dropout_seconds=dropout_seconds,
        rate=rate,
        fingerprints=np.concatenate([np.zeros(0, np.uint32), *fingerprints]),
        frame_counts=[len(fingerprint) for fingerprint in fingerprints],
        decoded=np.frombuffer(decoded, np.float16),
        decoded_lengths=decoded_lengths,
    )


def collect_speech_types(analyses: Iterable[ShardAnalysis]) -> dict[str, str]:
    """Return the speech type of each usable recording of `analyses`, by id."""
    type_by_id: dict[str, str] = {}
    for analysis in analyses:
        type_by_id |= analysis.get_speech_types()
    return type_by_id
