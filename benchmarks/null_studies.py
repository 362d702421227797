"""Count the report's claims over generated studies: without signal, and with a planted effect.

python benchmarks/null_studies.py [STUDIES]

STUDIES, by default 400, have features of noise. Half as many carry only a declared confound, and
half as many a planted effect. The generator is tests/helpers/generated_studies.py.
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import scipy

from voxstate.report.formatting import format_markdown_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from helpers.generated_studies import Claims, Design, Signal, draw_design, run_generated_study

MAX_FALSE_CLAIM_RATE = 0.05
MAX_P_VALUE = 0.01  # of a kind's count under that rate; below it, the kind stands out
MIN_DETECTION_RATE = 0.75  # release 0.6.0 finds 84% of the first 120
DESIGN_FIELDS = ("target", "takes", "tasks", "visits", "sites", "missing_values", "splitter")

type Outcomes = list[tuple[Design, Claims]]


@dataclass(frozen=True)
class ClaimColumn:
    """One claim, counted over the studies with `signal` in which it is tested."""

    title: str
    signal: Signal
    get_claim: Callable[[Claims], bool | None]

    def count_claims(self, outcomes: Outcomes) -> tuple[int, int]:
        """Return the numbers of claims and of tests in `outcomes`."""
        values = [
            self.get_claim(claims) for design, claims in outcomes if design.signal == self.signal
        ]
        return values.count(True), len(values) - values.count(None)


FALSE_CLAIM_COLUMNS = [
    ClaimColumn("noise: predicts", "noise", lambda claims: claims.predicts),
    ClaimColumn("noise: adds", "noise", lambda claims: claims.adds),
    ClaimColumn("confound only: adds", "confound", lambda claims: claims.adds_to_declared),
]
DETECTION_COLUMN = ClaimColumn("planted: predicts", "planted", lambda claims: claims.predicts)
COLUMNS = [
    *FALSE_CLAIM_COLUMNS,
    DETECTION_COLUMN,
    ClaimColumn("planted: adds", "planted", lambda claims: claims.adds_to_declared),
]


def run_studies(signal: Signal, study_count: int) -> Outcomes:
    """Return the outcomes of the first `study_count` studies with `signal` that pass the check."""
    outcomes = []
    for seed in range(study_count):
        design = draw_design(signal, seed)
        with tempfile.TemporaryDirectory() as directory:
            if claims := run_generated_study(design, seed, Path(directory)):
                outcomes.append((design, claims))
    return outcomes


def group_by_design(outcomes: Outcomes) -> dict[str, Outcomes]:
    """Return `outcomes` for each value of each of DESIGN_FIELDS."""
    return {
        f"{field}: {value}": [pair for pair in outcomes if getattr(pair[0], field) == value]
        for field in DESIGN_FIELDS
        for value in sorted({getattr(design, field) for design, _ in outcomes})
    }


def find_failures(outcomes: Outcomes) -> list[str]:
    """Return a line for each rate in `outcomes` that is outside its limit."""
    failures = []
    for column in FALSE_CLAIM_COLUMNS:
        claim_count, test_count = column.count_claims(outcomes)
        if claim_count > MAX_FALSE_CLAIM_RATE * test_count:
            failures.append(f"{column.title}: {claim_count} of {test_count}")
        for kind, kind_outcomes in group_by_design(outcomes).items():
            claim_count, test_count = column.count_claims(kind_outcomes)
            if (
                scipy.stats.binom.sf(claim_count - 1, test_count, MAX_FALSE_CLAIM_RATE)
                < MAX_P_VALUE
            ):
                failures.append(f"{column.title}, {kind}: {claim_count} of {test_count}")
    claim_count, test_count = DETECTION_COLUMN.count_claims(outcomes)
    if claim_count < MIN_DETECTION_RATE * test_count:
        failures.append(f"{DETECTION_COLUMN.title}: {claim_count} of {test_count}")
    return failures


def run_benchmark(study_count: int = 400) -> int:
    """Print the claims for `study_count` noise studies and the others; return the exit status."""
    outcomes = run_studies("noise", study_count)
    outcomes += run_studies("confound", study_count // 2)
    outcomes += run_studies("planted", study_count // 2)
    rows = [
        [kind, *("{} of {}".format(*column.count_claims(kind_outcomes)) for column in COLUMNS)]
        for kind, kind_outcomes in ({"all": outcomes} | group_by_design(outcomes)).items()
    ]
    print(format_markdown_table(["design", *(column.title for column in COLUMNS)], rows))
    failures = find_failures(outcomes)
    for failure in failures:
        print(f"Outside its limit: {failure}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(run_benchmark(*map(int, sys.argv[1:2])))
