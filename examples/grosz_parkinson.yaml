# Grósz et al. (2015), Tables 2 and 3 and Figure 1, on the ComParE 2015 Parkinson's Condition data:
#   voxstate run examples/grosz_parkinson.yaml grosz
# The manifest needs the columns path, speaker, split and updrs.
manifest: parkinson.csv
target: updrs
out: results/parkinson
run: [grosz_parkinson, compare_svr]
# features: { table: [train.arff, devel.arff, test.arff] } # in place of openSMILE
# select: { counts: [250, 500, 1000, 2000, 6373] } # the nu-SVR sweep, in place of the paper's 1,000
