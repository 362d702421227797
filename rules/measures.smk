# Measures in clinical units. They need no label, and no model uses them.

TASKS_DIRECTORY = f"{AUDIO_DIRECTORY}/{{tasks}}"


rule write_tasks:
    """List the task of each recording of a shard, or of a part of it."""
    output:
        f"{TASKS_DIRECTORY}/tasks.json",
    log:
        get_log_path(f"{TASKS_DIRECTORY}/tasks.json"),
    localrule: True
    conda:
        CONDA_FILE
    params:
        content=PLAN.get_view_content,
    shell:
        "printf %s {params.content:q} >{output:q}.$$.partial"
        " && mv {output:q}.$$.partial {output:q}"


rule compute_measures:
    """Compute Praat's voice measures, and rates and pauses."""
    input:
        analysis=rules.analyze_shard.output,
        tasks=rules.write_tasks.output,
        validated=VALIDATED,
    output:
        f"{TASKS_DIRECTORY}/{{measures}}/measures.npz",
    log:
        get_log_path(f"{TASKS_DIRECTORY}/{{measures}}/measures.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} compute_measures"
        " --analysis {input.analysis:q} --tasks {input.tasks:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule render_measures_report:
    """Render the measures' table, effects and reliability."""
    input:
        ground_truth=rules.write_ground_truth.output,
        measures=dependencies("measures", "compute_measures"),
    output:
        f"{RESULTS_DIRECTORY}/{{measures_report}}/measures_report.npz",
    log:
        get_log_path(f"{RESULTS_DIRECTORY}/{{measures_report}}/measures_report.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} render_measures_report"
        " --ground-truth {input.ground_truth:q} --measures {input.measures:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"
