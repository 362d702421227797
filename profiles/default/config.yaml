# Snakemake loads this profile automatically, because it is in profiles/default beside the Snakefile.
scheduler: greedy # the default ILP solver takes longer than most of these jobs
rerun-incomplete: true
