# Table 1 with the prosody rating in place of nativeness, and smaller ensembles than the paper's.
#   voxstate run examples/speechocean762/grosz_nativeness.yaml grosz
# From adults to children, after `derive.py MANIFEST cross`, add:
#   --config manifest=scratch/cross/manifest.csv out=results/cross
manifest: corpora/speechocean762/manifest.csv
target: prosodic
out: results/grosz_nativeness
run: [grosz_nativeness]
dnn: { members: 3, test_members: 3, heldout_members: 1 }
label_ranges: { adults: [0, 10], children: [0, 10] }
