# The UBM, the speech units, and the features that are built on them. Each fold has its own.
# `folds` names one fold, or a batch of small ones, and its cache key hashes the audio too.
# The rules `statistics` and `ivector`, and their inputs, are public: docs/cluster.md shows them.

FOLDS_DIRECTORY = f"{WORK}/folds/{{folds}}"
FRAMES_DIRECTORY = f"{FOLDS_DIRECTORY}/{{rate}}/{{frames}}"
UBM_DIRECTORY = f"{FRAMES_DIRECTORY}/{{ubm}}"
STATISTICS_DIRECTORY = f"{UBM_DIRECTORY}/{{statistics}}"


rule write_train_ids:
    """List the ids of each fold's training set, without labels."""
    output:
        f"{FOLDS_DIRECTORY}/train_ids.json",
    log:
        get_log_path(f"{FOLDS_DIRECTORY}/train_ids.json"),
    localrule: True
    conda:
        CONDA_FILE
    params:
        content=PLAN.get_view_content,
    shell:
        "printf %s {params.content:q} >{output:q}.$$.partial"
        " && mv {output:q}.$$.partial {output:q}"


rule train_ubm:
    """Train the universal background model on each fold's training frames."""
    input:
        frames=collect(rules.extract_frames.output, shard=PLAN.shards, allow_missing=True),
        train_ids=rules.write_train_ids.output,
        validated=VALIDATED,
    output:
        f"{UBM_DIRECTORY}/ubm.npz",
    log:
        get_log_path(f"{UBM_DIRECTORY}/ubm.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} fit_extractor"
        " --frames {input.frames:q} --train-ids {input.train_ids:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule statistics:
    """Accumulate the Baum-Welch statistics of a batch's recordings or windows."""
    input:
        ubm=rules.train_ubm.output,
        frames=get_batch_frames,
        validated=VALIDATED,
    output:
        f"{STATISTICS_DIRECTORY}/{{batch}}/statistics.npz",
    log:
        get_log_path(f"{STATISTICS_DIRECTORY}/{{batch}}/statistics.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} apply_extractor"
        " --ubm {input.ubm:q} --frames {input.frames:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule train_t_matrix:
    """Train the total variability matrix on each fold's training statistics."""
    input:
        statistics=collect(rules.statistics.output, batch=PLAN.batches, allow_missing=True),
        train_ids=rules.write_train_ids.output,
        validated=VALIDATED,
    output:
        f"{STATISTICS_DIRECTORY}/{{t_matrix}}/t_matrix.npz",
    log:
        get_log_path(f"{STATISTICS_DIRECTORY}/{{t_matrix}}/t_matrix.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} fit_extractor"
        " --statistics {input.statistics:q} --train-ids {input.train_ids:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule ivector:
    """Extract a batch's i-vectors."""
    input:
        t_matrix=rules.train_t_matrix.output,
        statistics=rules.statistics.output,
        validated=VALIDATED,
    output:
        f"{STATISTICS_DIRECTORY}/{{t_matrix}}/{{batch}}/ivectors.npz",
    log:
        get_log_path(f"{STATISTICS_DIRECTORY}/{{t_matrix}}/{{batch}}/ivectors.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} apply_extractor"
        " --t-matrix {input.t_matrix:q} --statistics {input.statistics:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule extract_kl_supervectors:
    """Extract a batch's KL supervectors. Further MAP iterations align the frames again."""
    input:
        ubm=rules.train_ubm.output,
        statistics=rules.statistics.output,
        frames=get_batch_frames,
        validated=VALIDATED,
    output:
        f"{STATISTICS_DIRECTORY}/{{kl}}/{{batch}}/kl.npz",
    log:
        get_log_path(f"{STATISTICS_DIRECTORY}/{{kl}}/{{batch}}/kl.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} apply_extractor"
        " --ubm {input.ubm:q} --statistics {input.statistics:q} --frames {input.frames:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule train_frame_model:
    """Fit any other extractor, such as the speech units, on each fold's training frames."""
    input:
        frames=collect(rules.extract_frames.output, shard=PLAN.shards, allow_missing=True),
        train_ids=rules.write_train_ids.output,
        validated=VALIDATED,
    output:
        f"{FRAMES_DIRECTORY}/{{frame_model}}/fitted.npz",
    log:
        get_log_path(f"{FRAMES_DIRECTORY}/{{frame_model}}/fitted.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} fit_extractor"
        " --frames {input.frames:q} --train-ids {input.train_ids:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule apply_frame_model:
    """Extract a batch's features with that fitted extractor."""
    input:
        fitted=rules.train_frame_model.output,
        frames=get_batch_frames,
        validated=VALIDATED,
    output:
        f"{FRAMES_DIRECTORY}/{{frame_model}}/{{batch}}/vectors.npz",
    log:
        get_log_path(f"{FRAMES_DIRECTORY}/{{frame_model}}/{{batch}}/vectors.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} apply_extractor"
        " --fitted {input.fitted:q} --frames {input.frames:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"
