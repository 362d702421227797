# Age in place of UPDRS, at the paper's ensemble sizes, with each kind of clustering.
#   voxstate run examples/speechocean762/grosz_parkinson.yaml metrics
# With noise over the test audio, after `derive.py MANIFEST noisy`, add:
#   --config manifest=scratch/noisy/manifest.csv out=results/noisy
manifest: corpora/speechocean762/manifest.csv
target: age
out: results/grosz_parkinson
run: [grosz_parkinson, compare_svr]
systems:
  grosz_parkinson:
    sweep: { pooling: [kmeans, none, clusters, speakers] }
