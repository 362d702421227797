"""Paired significance tests: between systems, and of each system against the confounds."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace

import numpy as np

from voxstate.evaluation.bootstrap import (
    Estimate,
    PairedDifference,
    SpeakerBootstrap,
    compute_estimates,
    compute_paired_difference,
)
from voxstate.evaluation.confounds import ConfoundFit
from voxstate.evaluation.metrics import Metrics
from voxstate.evaluation.results import ComparisonRecord, ConfoundRecord, Results


class PairedComparison:
    """Paired tests on the resamples of `bootstrap`, which covers rows of `split`.

    `results` gives the systems and the tested metric, and is not modified.
    """

    def __init__(self, results: Results, bootstrap: SpeakerBootstrap, split: str) -> None:
        self.results = results
        self.bootstrap = bootstrap
        self.split = split
        self.system_count = max(len(results.systems) - 1, 1)  # without the baseline

    def compare_metrics(
        self,
        candidate: Metrics,
        reference: Metrics,
        test_count: int,
        *,
        allow_offset_gain: bool = False,
    ) -> dict[str, PairedDifference]:
        """Return `candidate` minus `reference` by metric, corrected for `test_count` tests.

        Only the tested metric has a verdict. A better constant offset lowers the RMSE without
        discriminating between speakers, so unless `allow_offset_gain`, "better" also requires a
        lower standard deviation of the errors.
        """
        metric_names = ["auc"] if self.results.classes else ["rmse", "spearman", "error_sd"]
        differences = {
            name: compute_paired_difference(
                candidate[name],
                reference[name],
                name,
                self.bootstrap,
                is_cross_validated=self.split == "cv",
                test_count=test_count,
            )
            for name in metric_names
        }
        verdict = differences[self.results.tested_metric].verdict
        is_offset_only = "error_sd" in differences and differences["error_sd"].verdict != "better"
        if verdict == "better" and is_offset_only and not allow_offset_gain:
            verdict = "not shown"
        return {
            name: replace(difference, verdict=verdict if name == self.results.tested_metric else "")
            for name, difference in differences.items()
        }

    def compare_systems(self, metrics_by_system: dict[str, Metrics]) -> Iterator[ComparisonRecord]:
        """Yield the differences between all pairs in `metrics_by_system`.

        The comparisons with the baseline are one family of tests, and the rest are another.
        """
        pairs = list(itertools.combinations(metrics_by_system, 2))
        for system, against in pairs:
            is_against_baseline = against == self.results.systems[-1]
            differences = self.compare_metrics(
                metrics_by_system[system],
                metrics_by_system[against],
                self.system_count if is_against_baseline else len(pairs) - self.system_count,
                allow_offset_gain=not is_against_baseline,
            )
            for metric, difference in differences.items():
                yield ComparisonRecord(
                    system=system,
                    against=against,
                    split=self.split,
                    metric=metric,
                    **asdict(difference),
                )

    def compare_confounds(
        self, fits: list[ConfoundFit], baseline: Metrics
    ) -> Iterator[ConfoundRecord]:
        """Yield the metrics of each of `fits`, its gain over `baseline`, and what systems add."""
        metrics_by_fit = {
            fit: self.bootstrap.compute_fold_metrics(fit.confound_only) for fit in fits
        }
        for fit, confound_metrics in metrics_by_fit.items():
            yield from self._build_records(fit, "alone", compute_estimates(confound_metrics))
            gains = self.compare_metrics(confound_metrics, baseline, test_count=1)
            yield from self._build_records(fit, "over baseline", gains)

            references = {
                reference: metrics
                for reference, metrics in metrics_by_fit.items()
                if reference.declared == fit.declared
            }
            for system, folds in fit.with_voice.items():
                stacked_metrics = self.bootstrap.compute_fold_metrics(folds)
                estimates = compute_estimates(stacked_metrics)
                yield from self._build_records(fit, "with voice", estimates, system)
                yield from self._compare_added_value(fit, system, stacked_metrics, references)

    def _compare_added_value(
        self,
        fit: ConfoundFit,
        system: str,
        stacked_metrics: Metrics,
        references: dict[ConfoundFit, Metrics],
    ) -> list[ConfoundRecord]:
        """Return the least favourable test of `system` stacked with `fit` against `references`.

        The stack must beat the whole set of confounds and each single one. Where a confound's
        value is missing, a system that only predicts that confound would seem to add to it, so
        the tests use complete cases. In a regression the stack must also beat itself without the
        system, since merely rescaling the confounds' prediction can lower the error.
        """
        if ablated_folds := fit.without_voice.get(system):
            ablation = replace(fit, confound_only=ablated_folds)
            references = references | {ablation: self.bootstrap.compute_fold_metrics(ablated_folds)}
        rows = np.intersect1d(self.bootstrap.rows, fit.complete_rows)
        if not len(rows):
            undefined = {name: np.full(1, np.nan) for name in stacked_metrics}
            differences = self.compare_metrics(undefined, undefined, test_count=1)
            return self._build_records(fit, "voice adds", differences, system, complete_speakers=0)

        comparison = self
        complete_speakers = None
        if len(rows) < len(self.bootstrap.rows):
            bootstrap = self.bootstrap.select_rows(rows)
            comparison = PairedComparison(self.results, bootstrap, self.split)
            complete_speakers = bootstrap.speaker_count
            stacked_metrics = bootstrap.compute_fold_metrics(fit.with_voice[system])
            references = {
                reference: bootstrap.compute_fold_metrics(reference.confound_only)
                for reference in references
            }
        gains = {
            reference: comparison.compare_metrics(stacked_metrics, metrics, self.system_count)
            for reference, metrics in references.items()
        }

        def get_sort_key(reference: ConfoundFit) -> tuple[bool, float]:
            gain = gains[reference][self.results.tested_metric]
            return gain.verdict == "better", gain.value if self.results.classes else -gain.value

        strongest = min(gains, key=get_sort_key)
        return self._build_records(
            fit, "voice adds", gains[strongest], system, strongest.name, complete_speakers
        )

    def _build_records(
        self,
        fit: ConfoundFit,
        kind: str,
        estimates: Mapping[str, Estimate],
        system: str = "",
        against: str = "",
        complete_speakers: int | None = None,
    ) -> list[ConfoundRecord]:
        return [
            ConfoundRecord(
                confound=fit.name,
                declared=fit.declared,
                system=system,
                split=self.split,
                kind=kind,
                metric=metric,
                against=against,
                complete_speakers=complete_speakers,
                **asdict(estimate),
            )
            for metric, estimate in estimates.items()
        ]
