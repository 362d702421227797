"""What a report states about its study, apart from the results."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReportMetadata:
    """The parts of a report that the settings and the manifest determine."""

    target: str
    methods: list[str]  # paragraphs
    references: list[str]
    library_versions: dict[str, str]
    figure_names: list[str]
    resample_count: int
    seed: int
    prevalence: float | None  # of the positive class; None takes the study's
