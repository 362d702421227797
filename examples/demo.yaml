# `make demo`: the whole workflow on synthetic voices. Its metrics say nothing about real speech.
manifest: demo/synthetic.csv
target: severity
out: demo/results
run: [default, clustered]
confounds: [age, sex]
# Twelve minutes of audio need no larger models than these.
ubm: { components: 16 }
ivector: { rank: 40 }
dnn: { members: 2, heldout_members: 1, layers: [64, 64] }
