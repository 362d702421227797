# What a user can request by name.


rule check:
    """Validate the manifest and the audio, and write check.csv."""
    input:
        PLAN.get_target_inputs("check"),


rule measures:
    """Write measures.csv and measures.html, which need no label."""
    input:
        PLAN.get_target_inputs("measures"),


rule features:
    """Extract the features that need no fitting, for the systems under `run`."""
    input:
        PLAN.get_target_inputs("features"),


rule ubm:
    """Train each fold's universal background model."""
    input:
        PLAN.get_target_inputs("ubm"),


rule ivectors:
    """Extract each fold's i-vectors."""
    input:
        PLAN.get_target_inputs("ivectors"),


rule predictions:
    """Write predictions/SYSTEM.csv."""
    input:
        PLAN.get_target_inputs("predictions"),


rule metrics:
    """Write metrics.csv, with the comparisons, confounds and groups."""
    input:
        PLAN.get_target_inputs("metrics"),


rule report:
    """Write report.html and its figures."""
    input:
        PLAN.get_target_inputs("report"),


rule models:
    """Write models/SYSTEM, for `voxstate predict`."""
    input:
        PLAN.get_target_inputs("models"),


rule grosz:
    """Write the tables and the figure of Grósz et al. (2015)."""
    input:
        PLAN.get_target_inputs("grosz"),


rule cummins:
    """Write the tables and figures of Cummins et al. (2014)."""
    input:
        PLAN.get_target_inputs("cummins"),


rule clean:
    """Remove the artifacts that this study no longer uses."""
    input:
        # With its audio unreachable, a study would seem to use nothing.
        PLAN.get_target_inputs("check"),
    log:
        get_log_path(f"{WORK}/clean.json"),
    localrule: True
    run:
        PLAN.remove_unused_files()
