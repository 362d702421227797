# One label a speaker, as with a clinical score. convert.py makes the manifest.
manifest: corpora/speechocean762/manifest.csv
target: age
out: results/age
run: [default, pretrained, clustered, compare_svr]
confounds: [gender]
