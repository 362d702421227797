# The files that users open: copies of artifacts, under stable names.

for export in PLAN.exports:

    rule:
        """Copy files from artifacts to the output directory, and record their sources."""
        name:
            export.rule_name
        input:
            sources=PLAN.get_export_sources(export),
            validated=PLAN.get_export_prerequisites(export),
        output:
            record=export.record_path,
            files=[flag_exported_file(path) for path in export.paths],
        log:
            export.log_path,
        localrule: True
        conda:
            CONDA_FILE
        params:
            job=export.to_json(),
        shell:
            f"{RUN_STEP} export_outputs"
            " --sources {input.sources:q}"
            " --job {params.job:q} --output {output.record:q} --log {log:q}"
