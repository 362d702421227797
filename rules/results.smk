# From the folds' scores to the metrics, the report and the saved models.

RESULTS_DIRECTORY = f"{WORK}/results/{{ground_truth}}"
EVALUATION_DIRECTORY = f"{RESULTS_DIRECTORY}/{{confounds}}/{{evaluation}}"


rule write_ground_truth:
    """List every recording's label, speaker and confounds. No estimator receives this."""
    output:
        f"{RESULTS_DIRECTORY}/ground_truth.json",
    log:
        get_log_path(f"{RESULTS_DIRECTORY}/ground_truth.json"),
    localrule: True
    conda:
        CONDA_FILE
    params:
        content=PLAN.get_view_content,
    shell:
        "printf %s {params.content:q} >{output:q}.$$.partial"
        " && mv {output:q}.$$.partial {output:q}"


rule gather_predictions:
    """Gather a system's predictions from all folds."""
    input:
        scores=SCORES,
        ground_truth=rules.write_ground_truth.output,
    output:
        f"{RESULTS_DIRECTORY}/{{predictions}}/predictions.npz",
    log:
        get_log_path(f"{RESULTS_DIRECTORY}/{{predictions}}/predictions.npz"),
    localrule: True
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} gather_predictions"
        " --scores {input.scores:q} --ground-truth {input.ground_truth:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule tabulate_members:
    """Tabulate the score of each of a system's models."""
    input:
        pools=POOLS,
        fusions=dependencies("fusions", "fuse_pools"),
        scores=SCORES,
        ground_truth=rules.write_ground_truth.output,
    output:
        f"{RESULTS_DIRECTORY}/{{members}}/members.npz",
    log:
        get_log_path(f"{RESULTS_DIRECTORY}/{{members}}/members.npz"),
    localrule: True
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} tabulate_members"
        " --pools {input.pools:q} --fusions {input.fusions:q} --scores {input.scores:q}"
        " --ground-truth {input.ground_truth:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule fit_confounds:
    """Predict the target from the confounds and the background, with and without the voice."""
    input:
        ground_truth=rules.write_ground_truth.output,
        labels=dependencies("labels", "write_labels"),
        baseline=dependencies("baseline", "fuse_pools", "average_clusters"),
        scores=SCORES,
        analyses=dependencies("analyses", "analyze_shard"),
    output:
        f"{RESULTS_DIRECTORY}/{{confounds}}/confounds.npz",
    log:
        get_log_path(f"{RESULTS_DIRECTORY}/{{confounds}}/confounds.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} fit_confounds"
        " --ground-truth {input.ground_truth:q} --labels {input.labels:q}"
        " --baseline {input.baseline:q} --scores {input.scores:q} --analyses {input.analyses:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule evaluate_study:
    """Compute the metrics, their intervals and the paired comparisons."""
    input:
        ground_truth=rules.write_ground_truth.output,
        predictions=PREDICTIONS,
        confounds=rules.fit_confounds.output,
    output:
        f"{EVALUATION_DIRECTORY}/evaluation.npz",
    log:
        get_log_path(f"{EVALUATION_DIRECTORY}/evaluation.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} evaluate_study"
        " --ground-truth {input.ground_truth:q} --predictions {input.predictions:q}"
        " --confounds {input.confounds:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule tabulate_targets:
    """Tabulate the headline metrics of several target columns."""
    input:
        evaluations=dependencies("evaluations", "evaluate_study"),
    output:
        f"{WORK}/overviews/{{overview}}/overview.npz",
    log:
        get_log_path(f"{WORK}/overviews/{{overview}}/overview.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} tabulate_targets"
        " --evaluations {input.evaluations:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule explain_system:
    """Find the most predictive features, and compute a t-SNE embedding."""
    input:
        features=FEATURES,
        transforms=dependencies("transforms", "fit_transforms"),
        pools=POOLS,
        predictions=PREDICTIONS,
        ground_truth=rules.write_ground_truth.output,
        evaluation=rules.evaluate_study.output,
    output:
        f"{EVALUATION_DIRECTORY}/{{explanation}}/explanation.npz",
    log:
        get_log_path(f"{EVALUATION_DIRECTORY}/{{explanation}}/explanation.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} explain_system"
        " --features {input.features:q} --transforms {input.transforms:q}"
        " --pools {input.pools:q} --predictions {input.predictions:q}"
        " --ground-truth {input.ground_truth:q} --evaluation {input.evaluation:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule write_report_metadata:
    """Write the methods text, the references and the library versions."""
    output:
        f"{WORK}/metadata/{{metadata}}/metadata.json",
    log:
        get_log_path(f"{WORK}/metadata/{{metadata}}/metadata.json"),
    localrule: True
    conda:
        CONDA_FILE
    params:
        content=PLAN.get_view_content,
    shell:
        "printf %s {params.content:q} >{output:q}.$$.partial"
        " && mv {output:q}.$$.partial {output:q}"


rule write_artifact_table:
    """Write artifacts.csv."""
    output:
        f"{WORK}/artifacts/{{artifacts}}/artifacts.csv",
    log:
        get_log_path(f"{WORK}/artifacts/{{artifacts}}/artifacts.csv"),
    localrule: True
    conda:
        CONDA_FILE
    params:
        content=PLAN.format_artifact_table,
    shell:
        "printf %s {params.content:q} >{output:q}.$$.partial"
        " && mv {output:q}.$$.partial {output:q}"


rule render_report:
    """Render report.html and its figures."""
    input:
        evaluation=rules.evaluate_study.output,
        predictions=PREDICTIONS,
        explanation=rules.explain_system.output,
        ground_truth=rules.write_ground_truth.output,
        validation=dependencies("validation", "validate_study"),
        metadata=dependencies("metadata", "write_report_metadata"),
        artifacts=dependencies("artifacts", "write_artifact_table"),
    output:
        f"{EVALUATION_DIRECTORY}/{{explanation}}/{{report}}/report.npz",
    log:
        get_log_path(f"{EVALUATION_DIRECTORY}/{{explanation}}/{{report}}/report.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} render_report"
        " --evaluation {input.evaluation:q} --predictions {input.predictions:q}"
        " --explanation {input.explanation:q} --ground-truth {input.ground_truth:q}"
        " --validation {input.validation:q} --metadata {input.metadata:q}"
        " --artifacts {input.artifacts:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule build_model:
    """Collect all that `voxstate predict` needs from the final fold."""
    input:
        features=FEATURES,
        fitted=PLAN.get_fitted_paths,
        transforms=dependencies("transforms", "fit_transforms"),
        pools=POOLS,
        scores=SCORES,
        predictions=PREDICTIONS,
        ground_truth=rules.write_ground_truth.output,
        evaluation=rules.evaluate_study.output,
        analyses=dependencies("analyses", "analyze_shard"),
    output:
        f"{EVALUATION_DIRECTORY}/{{saved_model}}/model.npz",
    log:
        get_log_path(f"{EVALUATION_DIRECTORY}/{{saved_model}}/model.npz"),
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} build_model"
        " --features {input.features:q} --fitted {input.fitted:q}"
        " --transforms {input.transforms:q} --pools {input.pools:q} --scores {input.scores:q}"
        " --predictions {input.predictions:q} --ground-truth {input.ground_truth:q}"
        " --evaluation {input.evaluation:q} --analyses {input.analyses:q}"
        " --job {params.job:q} --output {output:q} --log {log:q}"


rule write_placeholder_model:
    """Say why a transductive system has no model that scores single recordings."""
    output:
        f"{WORK}/placeholders/{{placeholder_model}}/placeholder.npz",
    log:
        get_log_path(f"{WORK}/placeholders/{{placeholder_model}}/placeholder.npz"),
    localrule: True
    conda:
        CONDA_FILE
    threads: PLAN.get_thread_count
    resources:
        **PLAN.resources,
    params:
        job=PLAN.describe_job,
    shell:
        f"{RUN_STEP} write_placeholder_model"
        " --job {params.job:q} --output {output:q} --log {log:q}"
