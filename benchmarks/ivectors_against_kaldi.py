"""Compare UBM training, T training and i-vector extraction with Kaldi's, on one thread.

    python benchmarks/ivectors_against_kaldi.py MANIFEST KALDI_BIN

Both start from the same frames, with the same model sizes and iteration counts. Quality is the
UBM's log-likelihood, and how often a recording's nearest neighbour has the same speaker.
"""

import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from harness import Timing, measure_time, read_manifest, report_speedup
from voxstate.audio.reading import read_audio
from voxstate.features.frames import Frames
from voxstate.features.gmm.ivector import train_total_variability
from voxstate.features.gmm.mfcc import compute_mfcc_frames
from voxstate.features.gmm.statistics import collect_statistics
from voxstate.features.gmm.ubm import train_ubm

SAMPLE_RATE = 16000
COMPONENT_COUNT = 128
UBM_ITERATIONS = 10
RANK = 200
T_ITERATIONS = 5
MFCC_SETTINGS = {"cepstra": 13, "filters": 26, "frame_ms": 25, "hop_ms": 10}
SINGLE_THREAD_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}
LOG_LIKELIHOOD_TOLERANCE = 0.1
ACCURACY_TOLERANCE = 0.01


@dataclass(frozen=True)
class IVectorResult:
    """The i-vectors of one implementation, its UBM's mean log-likelihood, and its stages' times."""

    ivectors: np.ndarray
    log_likelihood: float
    timings: dict[str, Timing]

    @property
    def cpu_seconds(self) -> float:
        """The total over all stages."""
        return sum(timing.cpu_seconds for timing in self.timings.values())


def run_voxstate_pipeline(frames_by_id: dict[str, Frames]) -> IVectorResult:
    """Train on `frames_by_id` with voxstate, and extract its i-vectors."""
    timings = defaultdict[str, Timing](Timing)
    with measure_time(timings["UBM"]):
        all_frames = np.concatenate([frames.values for frames in frames_by_id.values()])
        ubm = train_ubm(all_frames, components=COMPONENT_COUNT, iterations=UBM_ITERATIONS, seed=0)
    with measure_time(timings["posteriors"]):
        statistics = collect_statistics(ubm, frames_by_id.items(), window=None, hop=0)
    with measure_time(timings["T"]):
        model = train_total_variability(statistics, rank=RANK, iterations=T_ITERATIONS, seed=0)
    with measure_time(timings["extraction"]):
        ivectors = model.extract_ivectors(statistics).matrix
    total = sum(log_likelihood for *_, log_likelihood in ubm.iter_posteriors(all_frames))
    return IVectorResult(ivectors, total / len(all_frames), timings)


def write_kaldi_archive(path: Path, frames_by_id: dict[str, Frames]) -> None:
    """Write `frames_by_id` to `path` as a binary archive of float32 matrices."""
    with path.open("wb") as archive:
        for recording_id, frames in frames_by_id.items():
            shape = struct.pack("<bibi", 4, len(frames.values), 4, frames.values.shape[1])
            archive.write(f"{recording_id} \0BFM ".encode() + shape + frames.values.tobytes())


def run_kaldi_pipeline(
    frames_by_id: dict[str, Frames], bin_directory: Path, work_directory: Path
) -> IVectorResult:
    """Train on `frames_by_id` in `work_directory` with Kaldi from `bin_directory`, and extract."""

    def run_program(command_line: str) -> str:
        program, *arguments = command_line.split()
        return subprocess.check_output(
            [str(bin_directory / program), *arguments],
            cwd=work_directory,
            env=SINGLE_THREAD_ENVIRONMENT,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    write_kaldi_archive(work_directory / "feats", frames_by_id)
    frame_counts = [len(frames.values) for frames in frames_by_id.values()]
    timings = defaultdict[str, Timing](Timing)
    with measure_time(timings["UBM"]):
        run_program(
            f"gmm-global-init-from-feats --num-threads=1 --num-gauss={COMPONENT_COUNT} "
            f"--num-frames={sum(frame_counts)} --num-gauss-init={COMPONENT_COUNT} "
            f"--num-iters={UBM_ITERATIONS} ark:feats ubm"
        )
    with measure_time(timings["posteriors"]):
        run_program("gmm-global-get-post --n=20 --min-post=0.025 ubm ark:feats ark:post")
    with measure_time(timings["T"]):
        run_program("gmm-global-to-fgmm ubm full")
        run_program(f"ivector-extractor-init --use-weights=false --ivector-dim={RANK} full t0")
        options = "--num-threads=1 --update-variances=false --compute-auxf=false"
        for step in range(T_ITERATIONS):
            run_program(f"ivector-extractor-acc-stats {options} t{step} ark:feats ark:post sums")
            run_program(f"ivector-extractor-est --num-threads=1 t{step} sums t{step + 1}")
    with measure_time(timings["extraction"]):
        ivector_text = run_program(
            f"ivector-extract --compute-objf-change=false t{T_ITERATIONS} ark:feats ark:post "
            "ark,t:-"
        )
    # Each line is "ID [ VALUES ]".
    ivectors = np.array([line.split()[2:-1] for line in ivector_text.splitlines()], float)
    likelihood_text = run_program("gmm-global-get-frame-likes --average=true ubm ark:feats ark,t:-")
    recording_log_likelihoods = np.array(likelihood_text.split()[1::2], float)
    log_likelihood = np.average(recording_log_likelihoods, weights=frame_counts)
    return IVectorResult(ivectors, float(log_likelihood), timings)


def compute_neighbor_accuracy(ivectors: np.ndarray, speakers: np.ndarray) -> float:
    """Return the fraction of `ivectors` whose nearest by cosine has the same one of `speakers`."""
    normalized = ivectors - ivectors.mean(axis=0)
    normalized /= np.linalg.norm(normalized, axis=1, keepdims=True)
    similarities = normalized @ normalized.T
    np.fill_diagonal(similarities, -np.inf)
    return float(np.mean(speakers[similarities.argmax(axis=1)] == speakers))


def run_benchmark(manifest_path: Path, bin_directory: Path) -> int:
    """Compare with Kaldi in `bin_directory` on `manifest_path`, and return the exit status."""
    rows = [row for row in read_manifest(manifest_path) if row["split"] != "test"]
    rows.sort(key=lambda row: row["id"])
    speakers = np.array([row["speaker"] for row in rows])
    frames_by_id = {}
    for row in rows:
        samples = read_audio(Path(row["path"]), SAMPLE_RATE).samples
        frames_by_id[row["id"]] = compute_mfcc_frames(
            samples, SAMPLE_RATE, remove_mean=False, **MFCC_SETTINGS
        )
    frame_count = sum(len(frames.values) for frames in frames_by_id.values())
    print(f"{frame_count:,} frames of {len(frames_by_id):,} recordings")

    with threadpool_limits(1), tempfile.TemporaryDirectory() as directory_name:
        voxstate_result = run_voxstate_pipeline(frames_by_id)
        kaldi_result = run_kaldi_pipeline(frames_by_id, bin_directory, Path(directory_name))

    accuracies = {}
    for name, result in (("voxstate", voxstate_result), ("Kaldi", kaldi_result)):
        accuracies[name] = compute_neighbor_accuracy(result.ivectors, speakers)
        stage_times = ", ".join(
            f"{stage} {timing.cpu_seconds:.1f}" for stage, timing in result.timings.items()
        )
        print(
            f"{name}: {result.cpu_seconds:.1f} CPU s ({stage_times}); "
            f"log-likelihood {result.log_likelihood:.2f}; same speaker {accuracies[name]:.1%}"
        )
    is_accurate = (
        voxstate_result.log_likelihood > kaldi_result.log_likelihood - LOG_LIKELIHOOD_TOLERANCE
        and accuracies["voxstate"] > accuracies["Kaldi"] - ACCURACY_TOLERANCE
    )
    return report_speedup(
        "UBM + T + extraction",
        kaldi_result.cpu_seconds / voxstate_result.cpu_seconds,
        min_speedup=6,
        is_accurate=is_accurate,
    )


if __name__ == "__main__":
    sys.exit(run_benchmark(Path(sys.argv[1]), Path(sys.argv[2]).resolve()))
