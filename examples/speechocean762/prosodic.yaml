# A rating that varies within a speaker. convert.py makes the manifest.
manifest: corpora/speechocean762/manifest.csv
target: prosodic
out: results/prosodic
run: [default, pretrained, compare_svr]
confounds: [age, gender]
