# What all rules share.
#
# Each wildcard is a cache key: a label, and a digest of that stage's settings and code. An
# artifact's path holds the keys of the stages before it, so it changes whenever the content could.
# Where a rule takes `dependencies`, its own key hashes their paths.
#
# A `write_*` rule saves a view of the manifest. It is local, since only the main process has read
# the manifest. Every other rule runs the module of voxstate/steps that its command names.

WORK = PLAN.work_directory
CONDA_FILE = str(PLAN.conda_file)
RUN_STEP = 'exec "$VOXSTATE_PYTHON" -P "$VOXSTATE_STEP"'
VALIDATED = ancient(PLAN.validation_sentinel)  # delays a job, but never makes it stale
WILDCARD_NAMES = """
    artifacts batch check chunks cluster_average clusters confounds cummins_tables evaluation
    explanation extractor folds frame_model frames fusion grosz_tables ground_truth kl labels
    measures measures_report members metadata model overview placeholder_model predictions rate
    report saved_model shard speakers statistics t_matrix table table_view tasks transforms
    trial_set trials ubm validation validation_input weights
""".split()

dependencies = PLAN.get_dependency_paths
FEATURES = dependencies(
    "features",
    "read_feature_table",
    "extract_features",
    "extract_encoder_features",
    "extract_kl_supervectors",
    "ivector",
    "apply_frame_model",
)
POOLS = dependencies("pools", "train_model")
SCORES = dependencies("scores", "fuse_pools", "average_clusters")
PREDICTIONS = dependencies("predictions", "gather_predictions")


wildcard_constraints:
    **dict.fromkeys(WILDCARD_NAMES, CACHE_KEY_PATTERN),


def get_batch_frames(wildcards):
    """Return the frames of the shards in the batch that `wildcards` name."""
    shards = PLAN.get_batch_shards(wildcards.batch)
    return collect(rules.extract_frames.output, shard=shards, **wildcards)


def flag_exported_file(path):
    """Return `path` as an output of an export."""
    if path.endswith((".png", "metrics.csv", "report.html")):
        return report(path, category="Results")
    if Path(path).name in MODEL_FILES:
        return update(path)  # not deleted beforehand, so that the step can back the model up
    return path
