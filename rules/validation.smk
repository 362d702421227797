# Validation. Only these rules run before the sentinel exists, so nothing expensive starts on a
# study with errors.

SHARD_DIRECTORY = f"{WORK}/audio/{{shard}}"
AUDIO_DIRECTORY = f"{SHARD_DIRECTORY}/{{rate}}"
TABLE_DIRECTORY = f"{WORK}/tables/{{table_view}}"
VALIDATION_INPUT_DIRECTORY = f"{WORK}/validation/{{validation_input}}"
VALIDATION_DIRECTORY = f"{VALIDATION_INPUT_DIRECTORY}/{{validation}}"


rule write_shard_sources:
    """List the files, channels and time ranges of a shard's recordings."""
    output:
        f"{SHARD_DIRECTORY}/sources.json",
    log:
        get_log_path(f"{SHARD_DIRECTORY}/sources.json"),
    localrule: True
    conda:
        CONDA_FILE
    params:
        content=PLAN.get_view_content,
    shell:
        "printf %s {params.content:q} >{output:q}.$$.partial"
        " && mv {output:q}.$$.partial {output:q}"


rule analyze_shard:
    """Decode or augment a shard once, and compute each recording's quality metrics."""
    input:
        sources=rules.write_shard_sources.output,
        originals=dependencies("originals", "analyze_shard"),
        validated=PLAN.get_validation_dependency,
    output:
        f"{AUDIO_DIRECTORY}/analysis.npz",
    log:
        get_log_path(f"{AUDIO_DIRECTORY}/analysis.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} analyze_shard"
        " --sources {input.sources:q} --originals {input.originals:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule write_table_view:
    """List the feature tables to read, and the recordings to match them to."""
    output:
        f"{TABLE_DIRECTORY}/view.json",
    log:
        get_log_path(f"{TABLE_DIRECTORY}/view.json"),
    localrule: True
    conda:
        CONDA_FILE
    params:
        content=PLAN.get_view_content,
    shell:
        "printf %s {params.content:q} >{output:q}.$$.partial"
        " && mv {output:q}.$$.partial {output:q}"


rule read_feature_table:
    """Read the user's own features, and match them to the manifest."""
    input:
        table_view=rules.write_table_view.output,
        analyses=dependencies("analyses", "analyze_shard"),
    output:
        f"{TABLE_DIRECTORY}/{{table}}/vectors.npz",
    log:
        get_log_path(f"{TABLE_DIRECTORY}/{{table}}/vectors.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} read_feature_table"
        " --table-view {input.table_view:q} --analyses {input.analyses:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule write_validation_input:
    """List the manifest's rows, and the errors found in reading it."""
    output:
        f"{VALIDATION_INPUT_DIRECTORY}/validation_input.json",
    log:
        get_log_path(f"{VALIDATION_INPUT_DIRECTORY}/validation_input.json"),
    localrule: True
    conda:
        CONDA_FILE
    params:
        content=PLAN.get_view_content,
    shell:
        "printf %s {params.content:q} >{output:q}.$$.partial"
        " && mv {output:q}.$$.partial {output:q}"


rule validate_study:
    """Find unusable recordings, duplicate audio and speakers who sound alike."""
    input:
        validation_input=rules.write_validation_input.output,
        analyses=dependencies("analyses", "analyze_shard"),
        table=dependencies("table", "read_feature_table"),
    output:
        f"{VALIDATION_DIRECTORY}/validation.npz",
    log:
        get_log_path(f"{VALIDATION_DIRECTORY}/validation.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} validate_study"
        " --validation-input {input.validation_input:q} --analyses {input.analyses:q}"
        " --table {input.table:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule raise_on_validation_errors:
    """Fail with every error at once, after check.csv has been exported."""
    input:
        validation=rules.validate_study.output,
        exported=PLAN.get_check_export_records,
    output:
        f"{VALIDATION_DIRECTORY}/{{check}}/status.json",
    log:
        get_log_path(f"{VALIDATION_DIRECTORY}/{{check}}/status.json"),
    localrule: True
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} raise_on_validation_errors"
        " --validation {input.validation:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule touch_validation_sentinel:
    """Renew the file that all later jobs wait for."""
    input:
        PLAN.get_output_paths("check"),
    output:
        # `update` keeps it in place. Were it missing, every job that waits for it would rerun.
        update(PLAN.validation_sentinel),
    log:
        get_log_path(f"{WORK}/checked.json"),
    localrule: True
    conda:
        CONDA_FILE
    shell:
        "touch {output:q} 2>{log:q}"
