# Tables 2 and 3 with age in place of UPDRS, and smaller ensembles of networks than the paper's.
#   voxstate run examples/speechocean762/grosz_tables.yaml grosz
manifest: corpora/speechocean762/manifest.csv
target: age
out: results/grosz_parkinson # shares its networks with grosz_parkinson.yaml
run: [grosz_parkinson]
dnn: { members: 5, test_members: 5 }
