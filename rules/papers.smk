# The two papers' tables and figures, from variants of the built-in systems.

TRIALS_DIRECTORY = f"{WORK}/trials/{{trial_set}}"


rule write_trial_set:
    """List the recordings that the trials cross-validate, with their classes."""
    output:
        f"{TRIALS_DIRECTORY}/trial_set.json",
    log:
        get_log_path(f"{TRIALS_DIRECTORY}/trial_set.json"),
    localrule: True
    conda:
        CONDA_FILE
    params:
        content=PLAN.get_view_content,
    shell:
        "printf %s {params.content:q} >{output:q}.$$.partial"
        " && mv {output:q}.$$.partial {output:q}"


rule run_trials:
    """Cross-validate one system repeatedly, as in Cummins et al."""
    input:
        features=FEATURES,
        trial_set=rules.write_trial_set.output,
        validated=VALIDATED,
    output:
        f"{TRIALS_DIRECTORY}/{{trials}}/trials.npz",
    log:
        get_log_path(f"{TRIALS_DIRECTORY}/{{trials}}/trials.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} run_trials"
        " --features {input.features:q} --trial-set {input.trial_set:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule render_grosz_tables:
    """Render Tables 1 to 3, Figure 1, and the clustering methods side by side."""
    input:
        predictions=PREDICTIONS,
        ground_truth=rules.write_ground_truth.output,
    output:
        f"{RESULTS_DIRECTORY}/{{grosz_tables}}/grosz.npz",
    log:
        get_log_path(f"{RESULTS_DIRECTORY}/{{grosz_tables}}/grosz.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} render_grosz_tables"
        " --predictions {input.predictions:q} --ground-truth {input.ground_truth:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule render_cummins_tables:
    """Render Tables 1 to 3, and Figures 2 and 3."""
    input:
        predictions=PREDICTIONS,
        ground_truth=rules.write_ground_truth.output,
        trials=dependencies("trials", "run_trials"),
        trial_set=dependencies("trial_set", "write_trial_set"),
        features=FEATURES,
    output:
        f"{RESULTS_DIRECTORY}/{{cummins_tables}}/cummins.npz",
    log:
        get_log_path(f"{RESULTS_DIRECTORY}/{{cummins_tables}}/cummins.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} render_cummins_tables"
        " --predictions {input.predictions:q} --ground-truth {input.ground_truth:q}"
        " --trials {input.trials:q} --trial-set {input.trial_set:q}"
        " --features {input.features:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"
