# Pools of models for each fold. Every member's predictions are kept.

LABELS_DIRECTORY = f"{FOLDS_DIRECTORY}/{{labels}}"
TRANSFORMS_DIRECTORY = f"{LABELS_DIRECTORY}/{{transforms}}"
FUSION_DIRECTORY = f"{TRANSFORMS_DIRECTORY}/{{fusion}}"


rule write_labels:
    """List each fold's training labels and speakers, and the bare ids of its test set."""
    output:
        f"{LABELS_DIRECTORY}/labels.json",
    log:
        get_log_path(f"{LABELS_DIRECTORY}/labels.json"),
    localrule: True
    conda:
        CONDA_FILE
    params:
        content=PLAN.get_view_content,
    shell:
        "printf %s {params.content:q} >{output:q}.$$.partial"
        " && mv {output:q}.$$.partial {output:q}"


rule fit_transforms:
    """Fit scaling, selection, LDA, WCCN and NAP on each fold's training set."""
    input:
        features=FEATURES,
        labels=rules.write_labels.output,
        validated=VALIDATED,
    output:
        f"{TRANSFORMS_DIRECTORY}/transforms.npz",
    log:
        get_log_path(f"{TRANSFORMS_DIRECTORY}/transforms.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} fit_transforms"
        " --features {input.features:q} --labels {input.labels:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule extract_chunk_features:
    """Extract features of chunks of the test recordings that are far longer than in training."""
    input:
        analyses=dependencies("analyses", "analyze_shard"),
        labels=rules.write_labels.output,
        transforms=rules.fit_transforms.output,
        fitted=PLAN.get_fitted_paths,
        validated=VALIDATED,
    output:
        f"{TRANSFORMS_DIRECTORY}/{{chunks}}/chunks.npz",
    log:
        get_log_path(f"{TRANSFORMS_DIRECTORY}/{{chunks}}/chunks.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} extract_chunk_features"
        " --analyses {input.analyses:q} --labels {input.labels:q}"
        " --transforms {input.transforms:q} --fitted {input.fitted:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule train_model:
    """Train one estimator, or one network of a pool, and score each fold's test set."""
    input:
        features=FEATURES,
        labels=rules.write_labels.output,
        transforms=rules.fit_transforms.output,
        chunk_features=dependencies("chunk_features", "extract_chunk_features"),
        analyses=dependencies("analyses", "analyze_shard"),
        validated=VALIDATED,
    output:
        f"{TRANSFORMS_DIRECTORY}/{{model}}/pool.npz",
    log:
        get_log_path(f"{TRANSFORMS_DIRECTORY}/{{model}}/pool.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} train_model"
        " --features {input.features:q} --labels {input.labels:q}"
        " --transforms {input.transforms:q} --chunk-features {input.chunk_features:q}"
        " --analyses {input.analyses:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule fuse_pools:
    """Fuse the models' scores by their average or their Borda count."""
    input:
        pools=POOLS,
        labels=rules.write_labels.output,
    output:
        f"{FUSION_DIRECTORY}/scores.npz",
    log:
        get_log_path(f"{FUSION_DIRECTORY}/scores.npz"),
    localrule: True
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} fuse_pools"
        " --pools {input.pools:q} --labels {input.labels:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"
