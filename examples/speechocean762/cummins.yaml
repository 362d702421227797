# Each speaker's sentences as one file, with the mean prosody rating in place of the BDI.
#   python examples/speechocean762/derive.py corpora/speechocean762/manifest.csv joined
#   voxstate run examples/speechocean762/cummins.yaml cummins
manifest: scratch/joined/manifest.csv
target: prosodic
out: results/cummins
run: [cummins_ivector, cummins_kl]
trials:
  split: test
  thresholds: { low: 6.15, high: 8.6 } # the lowest and highest 20 speakers, with their ties
systems:
  cummins_ivector:
    windows: { seconds: 15, hop: 2.5 } # the files last about 80 s, not 25 minutes
