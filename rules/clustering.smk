# Speaker clusters among the test recordings, and averages over them.

SPEAKERS_DIRECTORY = f"{FOLDS_DIRECTORY}/{{speakers}}"


rule write_speakers:
    """List the training speakers, and what the pooling method may know of the test speakers."""
    output:
        f"{SPEAKERS_DIRECTORY}/speakers.json",
    log:
        get_log_path(f"{SPEAKERS_DIRECTORY}/speakers.json"),
    localrule: True
    conda:
        CONDA_FILE
    params:
        content=PLAN.get_view_content,
    shell:
        "printf %s {params.content:q} >{output:q}.$$.partial"
        " && mv {output:q}.$$.partial {output:q}"


rule cluster_speakers:
    """Cluster by i-vectors, by the K-means of Grósz et al., or by the true speakers."""
    input:
        features=FEATURES,
        speakers=rules.write_speakers.output,
        validated=VALIDATED,
    output:
        f"{SPEAKERS_DIRECTORY}/{{clusters}}/clusters.npz",
    log:
        get_log_path(f"{SPEAKERS_DIRECTORY}/{{clusters}}/clusters.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} cluster_speakers"
        " --features {input.features:q} --speakers {input.speakers:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule average_clusters:
    """Shrink each score toward the mean of its cluster."""
    input:
        fusion=rules.fuse_pools.output,
        clusters=dependencies("clusters", "cluster_speakers"),
        labels=rules.write_labels.output,
    output:
        f"{FUSION_DIRECTORY}/{{cluster_average}}/averaged.npz",
    log:
        get_log_path(f"{FUSION_DIRECTORY}/{{cluster_average}}/averaged.npz"),
    localrule: True
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} average_clusters"
        " --fusion {input.fusion:q} --clusters {input.clusters:q} --labels {input.labels:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"
