# Parkinson's disease from one sustained vowel a person: Iyer et al., Scientific Reports 13:20615.
# The manifest needs the columns path, speaker, diagnosis, age and sex.
manifest: corpora/uams_parkinson/manifest.csv
target: diagnosis
out: results/uams
confounds: [age, sex] # the patients are 19 years older than the controls
