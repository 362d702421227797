# Grósz et al. (2015), Table 1, on the ComParE 2015 Degree of Nativeness data:
#   voxstate run examples/grosz_nativeness.yaml grosz
# The manifest needs the columns id, speaker, split, corpus and label, and either `path` or the
# challenge's features below. A row of those is matched by its name to the id.
manifest: nativeness.csv
target: label
out: results/nativeness
run: [grosz_nativeness, compare_svr]
# features: { table: [train.arff, devel.arff, test.arff] }

# For each value of `corpus`: the rating that is least native, then the most native one.
# Take the ends from your copy's documentation; a scale that runs the other way is reversed here.
label_ranges:
  auwl: [5, 1]
  isle: [5, 1]
  c-audit: [2, 0]
