# Features of single recordings: a job per shard, shared by all folds and systems.


rule extract_frames:
    """Extract MFCCs for the UBM, or spectrograms for the speech units."""
    input:
        analysis=rules.analyze_shard.output,
        validated=VALIDATED,
    output:
        f"{AUDIO_DIRECTORY}/{{frames}}/frames.npz",
    log:
        get_log_path(f"{AUDIO_DIRECTORY}/{{frames}}/frames.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} extract_features"
        " --analysis {input.analysis:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule extract_features:
    """Extract features that need no fitting, such as the named features or ComParE."""
    input:
        analysis=rules.analyze_shard.output,
        validated=VALIDATED,
    output:
        f"{AUDIO_DIRECTORY}/{{extractor}}/vectors.npz",
    log:
        get_log_path(f"{AUDIO_DIRECTORY}/{{extractor}}/vectors.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} extract_features"
        " --analysis {input.analysis:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule download_weights:
    """Download an encoder. This is local, so that a cluster's nodes need no network."""
    input:
        validated=VALIDATED,
    output:
        f"{WORK}/encoders/{{weights}}/weights.npz",
    log:
        get_log_path(f"{WORK}/encoders/{{weights}}/weights.npz"),
    localrule: True
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} download_weights" " --job {params.job:q} --output {output:q} --log {log:q}"


rule extract_encoder_features:
    """Pool the layers of a pretrained encoder over time."""
    input:
        analysis=rules.analyze_shard.output,
        weights=rules.download_weights.output,
        validated=VALIDATED,
    output:
        f"{AUDIO_DIRECTORY}/{{weights}}/{{extractor}}/encoder.npz",
    log:
        get_log_path(f"{AUDIO_DIRECTORY}/{{weights}}/{{extractor}}/encoder.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} extract_features"
        " --analysis {input.analysis:q} --weights {input.weights:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"
