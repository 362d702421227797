# voxstate: a speaker's state from speech. docs/architecture.md explains the rules and their paths.

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, str(Path(str(workflow.current_basedir), "workflow_scripts")))

from voxstate.runtime.job_log import get_log_path
from voxstate.workflow.cache_keys import CACHE_KEY_PATTERN
from voxstate.workflow.plan import Plan
from voxstate.workflow.target_plan import MODEL_FILES

# The plan merges `config` over config.yaml itself, since `module` would ignore a `configfile:`.
PLAN = Plan(config, workflow, rules)


include: "rules/common.smk"
include: "rules/validation.smk"
include: "rules/features.smk"
include: "rules/embeddings.smk"
include: "rules/models.smk"
include: "rules/clustering.smk"
include: "rules/results.smk"
include: "rules/measures.smk"
include: "rules/papers.smk"
include: "rules/exports.smk"
include: "rules/targets.smk"


rule all:
    """Write the report and the saved models. The other targets are in rules/targets.smk."""
    default_target: True
    input:
        PLAN.get_target_inputs("all"),


onstart:
    PLAN.start_run()


onsuccess:
    PLAN.print_results()


onerror:
    PLAN.print_failures()
