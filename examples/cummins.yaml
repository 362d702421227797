# Cummins et al. (2014), Tables 1 to 3 and Figures 2 and 3, on the AVEC 2013 data:
#   voxstate run examples/cummins.yaml cummins
# The manifest needs the columns path, speaker, split and bdi. The paper's settings are the defaults
# of these two systems and of `trials`. If your copy has a speaker in two partitions, voxstate
# rejects it: keep each speaker in one.
manifest: avec2013.csv
target: bdi
out: results/avec2013
run: [cummins_ivector, cummins_kl]
