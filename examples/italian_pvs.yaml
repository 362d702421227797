# Italian Parkinson's Voice and Speech: Dimauro and Girardi, doi:10.21227/aw6b-tg17.
# The groups were recorded on different days. The report shows that the background noise
# (the confound "the silence") separates them.
manifest: corpora/italian_pvs/manifest.csv
target: group
out: results/italian_pvs
confounds: [age, sex]
