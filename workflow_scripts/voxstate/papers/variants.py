"""The rows of the two papers' tables, each a built-in system with some settings overridden."""

from typing import Any

from voxstate.config.loading import BASELINE_SYSTEM, override_system
from voxstate.config.schema import System, Trials

type SystemsByName = dict[str, System]

# Each maps a part of a row label to the value of a setting.
FUSIONS = {"average": "average", "Borda": "borda"}
ESTIMATOR_SETS = {"DNN": ["dnn"], "GPR": ["gpr"], "DNN + GPR": ["dnn", "gpr"]}
CLUSTERINGS = {
    "none": "none",
    "the paper's K-means": "kmeans",
    "voxstate's": "clusters",
    "true speakers": "speakers",
}
NO_WINDOWS = {"windows": {"seconds": None}}
GROSZ_SYSTEMS = ("grosz_nativeness", "grosz_parkinson")


def build_grosz_tables(systems: SystemsByName, run_names: list[str]) -> dict[str, SystemsByName]:
    """Return the rows of each table of Grósz et al., derived from the study's `systems`.

    Table 1 is built if `run_names` has grosz_nativeness, the other tables if it has
    grosz_parkinson, and all if it has neither.
    """
    requested_names = [name for name in GROSZ_SYSTEMS if name in run_names] or GROSZ_SYSTEMS
    svr_baseline = systems["compare_svr"]
    tables = {}
    if "grosz_nativeness" in requested_names:
        nativeness = systems["grosz_nativeness"]
        tables["table1"] = {
            **_build_ensemble_rows(nativeness, ["DNN", "GPR"]),
            "SVR": override_system(svr_baseline, {"per_corpus": nativeness.per_corpus}),
        }
    if "grosz_parkinson" in requested_names:
        parkinson = systems["grosz_parkinson"]
        unclustered = override_system(parkinson, {"pooling": "none"})
        remaining_transforms = [name for name in parkinson.transforms if name != "select"]
        unselected = override_system(unclustered, {"transforms": remaining_transforms})
        svr_overrides = {"models": ["svm"], "svm": svr_baseline.svm.model_dump()}
        tables["table2"] = {
            **_build_ensemble_rows(unselected, list(ESTIMATOR_SETS)),
            **_build_ensemble_rows(unclustered, ["DNN"], " + selection"),
            "SVR": svr_baseline,
        }
        tables["table3"] = {
            **_build_ensemble_rows(parkinson, list(ESTIMATOR_SETS)),
            "SVR": override_system(parkinson, svr_overrides),
        }
        tables["clustering"] = {
            label: override_system(parkinson, {"pooling": pooling})
            for label, pooling in CLUSTERINGS.items()
        }
    return tables


def _build_ensemble_rows(
    system: System, estimator_labels: list[str], label_suffix: str = ""
) -> SystemsByName:
    """Return `system` with each set of estimators in `estimator_labels` and each fusion."""
    return {
        f"{estimator_label}{label_suffix}, {fusion_label}": override_system(
            system, {"models": ESTIMATOR_SETS[estimator_label], "fusion": fusion}
        )
        for estimator_label in estimator_labels
        for fusion_label, fusion in FUSIONS.items()
    }


def _add_compensation(system: System, wccn_by: str, lda_dimensions: int | None) -> System:
    """Return `system` with LDA and WCCN before its transforms, each only if its argument is set."""
    compensations = []
    if lda_dimensions:
        compensations.append("lda")
    if wccn_by:
        compensations.append("wccn")
    overrides = {
        "transforms": [*compensations, *system.transforms],
        "wccn": {"by": wccn_by or "class"},
        "lda": {"dimensions": lda_dimensions or 1},
    }
    return override_system(system, overrides)


def _build_kl_system(systems: SystemsByName, is_oversampled: bool) -> System:
    """Return the KL-means system, with the i-vector system's windows if `is_oversampled`."""
    windows = {"windows": systems["cummins_ivector"].windows.model_dump()}
    return override_system(systems["cummins_kl"], windows if is_oversampled else NO_WINDOWS)


def _build_ivector_system(systems: SystemsByName, rank: int, is_oversampled: bool) -> System:
    """Return the i-vector system with `rank`, without its windows unless `is_oversampled`."""
    overrides = {"ivector": {"rank": rank}, **({} if is_oversampled else NO_WINDOWS)}
    return override_system(systems["cummins_ivector"], overrides)


def build_cummins_trials(systems: SystemsByName, trials: Trials) -> list[tuple[str, Any, System]]:
    """Return (table name, row key, system) for each classification experiment of Cummins et al.

    The systems are derived from `systems`, with the ranks and LDA dimensions in `trials`.
    """
    ivector = systems["cummins_ivector"]
    standard_ivector = _build_ivector_system(systems, trials.standard_rank, is_oversampled=False)
    rows: list[tuple[str, Any, System]] = [
        ("table1", "KL-means, standard", _build_kl_system(systems, is_oversampled=False)),
        ("table1", "KL-means, oversampled", _build_kl_system(systems, is_oversampled=True)),
        ("table1", "i-vectors, standard", standard_ivector),
        ("table1", "i-vectors, oversampled", ivector),
    ]
    for lda_dimensions in [None, *trials.lda_dimensions]:
        for wccn_by in ("", "class", "speaker"):
            system = _add_compensation(ivector, wccn_by, lda_dimensions)
            rows.append(("table2", (lda_dimensions or "none", wccn_by or "none"), system))
    for is_oversampled in (False, True):
        for rank in trials.ranks:
            system = _build_ivector_system(systems, rank, is_oversampled)
            rows.append(("figure2", (rank, is_oversampled), system))
    return rows


def build_cummins_regressions(systems: SystemsByName) -> SystemsByName:
    """Return the rows of Table 3 of Cummins et al., derived from `systems`."""
    ivector = systems["cummins_ivector"]
    kl_means = _build_kl_system(systems, is_oversampled=True)
    kl_means_with_nap = override_system(kl_means, {"transforms": ["nap", *kl_means.transforms]})
    return {
        "mean of the training labels": systems[BASELINE_SYSTEM],
        "KL-means, standard": _build_kl_system(systems, is_oversampled=False),
        "KL-means, oversampled, NAP": kl_means_with_nap,
        "i-vectors, oversampled": ivector,
        "i-vectors, oversampled, WCCN by speaker": _add_compensation(ivector, "speaker", None),
    }


def build_cummins_panels(
    systems: SystemsByName, trials: Trials
) -> list[tuple[str, list[dict[str, Any]]]]:
    """Return the title and the transform specs of each panel of Figure 3.

    LDA uses the fewest dimensions in `trials`, or else those of cummins_ivector in `systems`.
    """
    lda_dimensions = min(trials.lda_dimensions or [systems["cummins_ivector"].lda.dimensions])
    return [
        ("Uncompensated", []),
        ("LDA", [{"name": "lda", "by": "class", "dimensions": lda_dimensions}]),
        ("WCCN by speaker", [{"name": "wccn", "by": "speaker"}]),
    ]
