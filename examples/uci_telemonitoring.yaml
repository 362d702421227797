# A table of features with no audio, read as published: Tsanas et al., doi:10.24432/C5ZS3N.
manifest: corpora/uci_telemonitoring/parkinsons_updrs.data
target: total_UPDRS
out: results/uci
columns: { speaker: "subject#", visit: test_time }
features: { columns: ["Jitter(%)..PPE"] }
confounds: [age, sex]
