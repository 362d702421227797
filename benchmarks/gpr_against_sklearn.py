"""Compare an ensemble of 100 GPRs with scikit-learn's, on 2,500 × 1,000 features and one thread.

    python benchmarks/gpr_against_sklearn.py [STRIDE]

Both fit, and predict 500 rows. scikit-learn's time is almost the same for every member, so it fits
every STRIDE-th member (default 5), and its time is scaled up. STRIDE = 1 fits all members.
"""

import sys

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from threadpoolctl import threadpool_limits

from harness import measure_time, report_speedup
from voxstate.models.gpr import draw_hyperparameters, train_gpr_ensemble

TRAIN_ROW_COUNT = 2500
TEST_ROW_COUNT = 500
COLUMN_COUNT = 1000
MEMBER_COUNT = 100
TOLERANCE = 1e-4  # in standard deviations of the target


def run_benchmark(stride: int) -> int:
    """Compare with scikit-learn on every `stride`-th member, and return the exit status."""
    rng = np.random.default_rng(0)
    features = rng.standard_normal((TRAIN_ROW_COUNT + TEST_ROW_COUNT, COLUMN_COUNT), np.float32)
    train_features, test_features = np.split(features, [TRAIN_ROW_COUNT])
    targets = train_features[:, :50].sum(axis=1, keepdims=True, dtype=float)
    targets += rng.standard_normal((TRAIN_ROW_COUNT, 1))
    hyperparameters = draw_hyperparameters(
        train_features, targets, MEMBER_COUNT, "relative", seed=0
    )
    with threadpool_limits(1):
        with measure_time() as voxstate_timing:
            ensemble, _ = train_gpr_ensemble(
                train_features,
                targets,
                hyperparameters,
                exact_rows=TRAIN_ROW_COUNT,
                landmarks=0,
                seed=0,
            )
            predictions = ensemble.predict(test_features)[::stride, :, 0]
        expected = []
        with measure_time() as sklearn_timing:
            for amplitude, width, noise_std in hyperparameters[::stride]:
                kernel = amplitude**2 * RBF(width / 2**0.5)
                regressor = GaussianProcessRegressor(kernel, alpha=noise_std**2, optimizer=None)
                regressor.fit(train_features, targets - targets.mean())
                expected.append(regressor.predict(test_features))

    max_difference = abs(predictions - targets.mean() - expected).max() / targets.std()
    sklearn_seconds = sklearn_timing.cpu_seconds * MEMBER_COUNT / len(expected)
    print(f"voxstate: {voxstate_timing.cpu_seconds:.1f} CPU s")
    print(f"scikit-learn: {sklearn_seconds:.0f} CPU s, extrapolated from {len(expected)} members")
    print(f"Largest difference: {max_difference:.0e} of the target's standard deviation")
    return report_speedup(
        f"{MEMBER_COUNT} GPRs",
        sklearn_seconds / voxstate_timing.cpu_seconds,
        min_speedup=20,
        is_accurate=bool(max_difference < TOLERANCE),
    )


if __name__ == "__main__":
    sys.exit(run_benchmark(int(sys.argv[1]) if sys.argv[1:] else 5))
