# The default of every setting. A study file gives only what differs; see docs/configuration.md.
# The comment on a setting's line is also its description in docs/study.schema.json.

# ---- The study ----
manifest: null # a table with one row per recording, or a Kaldi data directory
participants: [] # sheets of labels and confounds, with one row per person, or per person and visit
target: null # the column to predict; `measures` needs none. With a list, each target's results go to out/TARGET/
out: results # the output directory
run: [default] # names under `systems:`; the baseline `mean` always runs too
confounds: [] # columns that could explain the target without the voice, such as [age, sex]
task: auto # auto, regression or classification
positive: null # the positive class, for sensitivity; null infers it where the other class is a control
thresholds: null # {low: 9, high: 20} binarizes a score into the classes <= 9 and >= 20
scale: null # the lowest and highest possible label, as [0, 100] or {updrs: [0, 132]}; scores and intervals stay within it
columns: # the name of the manifest's column for each role
  id: id
  path: path
  speaker: speaker
  split: split
  corpus: corpus
  start: start
  end: end
  channel: channel # null disables this role, or any role below
  task: task
  visit: visit
  turns: turns
  turn_speaker: turn_speaker
participant_columns: # the key columns of the participant sheets; null detects them by name or values
  speaker: null
  visit: null
visit_times: {} # each visit's time in any one unit, where the names give none: {pre: 0, post: 6, late: 52}
date_order: null # dmy, mdy or ymd, for visits such as 03/04/2021; null requires the dates to show it
turns:
  speaker: [] # the participant's labels in the files of the `turns` column; by default the row's speaker
  others: [] # labels and tiers of other people; needed only where the check asks
  ignore: [] # labels and tiers of nobody, such as a tier of notes, and labels that mark pauses
  unlabeled: null # whose a turn without a label is: previous, participant, other or ignore
channel: null # the speaker's channel, from 1, for rows that give none; required where channels differ
one_recording_per_speaker: false # true replaces a speaker column
several_speakers_per_file: false # true allows segments of one file to have different speakers
person_pattern: null # a regular expression for the person in a speaker id: '^P\d+' for P1_3m
missing_values: {} # missing-value codes, by column or "*": {age: [999]}. An empty list declares that there are none
sheets: {} # the sheets to read from a workbook where that is ambiguous: {clinic.xlsx: [Patients, Controls]}
encoding: null # the encoding of text files that are not Unicode, such as gbk; null assumes Windows-1252
label_ranges: {} # for `per_corpus`: {corpus: [label that maps to 0, label that maps to 1]}
bad_audio: refuse # refuse, or skip: exclude unusable recordings, and list them in the report
rate: 16000 # Hz; all audio is resampled to this
seed: 0
gpu: false # true runs networks and encoders on a CUDA device, and requests one from the cluster

features: # precomputed features
  table: [] # files joined to the manifest by id; a manifest without paths is its own table
  columns: [] # names, or ranges such as "first..last". Required for a manifest; for a table, the default is all

evaluation:
  folds: 5 # the fold count, without a split column; or a column, each of whose values is left out in turn
  shared_speakers: false # true reproduces a published split with speakers in both training and test sets
  repeats: auto # of the cross-validation; auto is 3 up to 100 speakers, else 1
  resamples: 1000 # bootstrap resamples of speakers, for confidence intervals
  prevalence: null # of the positive class in your clinic, such as 0.05; null uses the study's

measures: # Praat's ranges for the target `measures`; null fits a range to each recording
  pitch_range_hz: null # [floor, ceiling], such as [75, 500]
  formant_ceiling_hz: null # such as 8000 for children; a recording's bandwidth can lower it
  formant_count: null # the number of formants below that ceiling, in steps of 0.5

shards: # the maximum audio per feature extraction job; a corpus of over 10 minutes has several shards
  recordings: 1000
  hours: 1.0

trials: # the protocol of the `cummins` target
  count: 100
  folds: 5
  split: dev # the split that is cross-validated; the UBM and T come from train
  thresholds: { low: 9, high: 20 } # used when the target is a score
  ranks: [50, 100, 150, 200, 250, 300] # Figure 2
  standard_rank: 100 # Table 1, without oversampling
  lda_dimensions: [190, 120, 40] # Table 2

# ---- Stages. A system can override any of these. ----
trim:
  margin: 0 # the maximum silence, in seconds, kept on each side of the speech; null keeps it all
copies: # data augmentation with synthetic noise, reverberation and telephone lines, for robustness
  each: 0 # augmentations per recording, up to 3
  recordings: 1000 # the maximum number of augmented training recordings; dev and test get 15% each
  hours: 2.0 # the same limit for their duration; it does not apply to the first 45 recordings
mfcc:
  cepstra: 13 # with log energy as the first; deltas and double deltas triple it
  filters: 26
  frame_ms: 25
  hop_ms: 10
  remove_mean: false # true removes channel effects, and with them much speaker information
ubm:
  components: 128
  iterations: 10
  max_frames: 2000000 # frames are subsampled evenly to this count
  frames_per_component: null # a number lowers `components` where a training set has little speech
windows: # oversampling of i-vectors and supervectors
  seconds: null # the window length; null gives one vector per recording
  hop: 10 # seconds
ivector:
  rank: 200
  iterations: 5
  max_segments: 20000 # the segments that train the T matrix are subsampled evenly to this count
kl:
  relevance: 16
  iterations: 1 # of MAP adaptation; each one after the first realigns the frames
  occupancy: false # true appends the fraction of frames in each component
units: # speech units, learned from the training set's spectrograms, whose frames are 20 ms
  count: 128 # the number of units, and also of unit sequences
  min_minutes: 30 # if any fold has less training audio, no fold learns units
  max_frames: 150000 # excerpts are subsampled evenly to about this frame count
encoder:
  model: openai/whisper-small # a Hugging Face name or a directory: Whisper, wav2vec2, HuBERT or WavLM
  revision: null # a commit; null uses the newest at the time of the first download
  decoder: true # true also runs Whisper's decoder, to measure its uncertainty; false is faster
  layer_groups: 3 # the layers are pooled in this many groups, from shallow to deep
  statistics: [mean, sd, change, neurons] # of each layer over time
  chunk_seconds: 20
  precision: float32 # bfloat16 is faster on hardware that supports it

standardize:
  clip: 4 # standard deviations; null for none
select:
  counts: [1000] # features to keep; of several counts, a nu-SVR selects one on the validation speakers
  c: 0.001 # the regularization parameter of that nu-SVR
lda:
  dimensions: 40
  by: class # class, speaker or file
wccn:
  by: speaker # class, speaker or file
nap:
  dimensions: 10

svm:
  kernel: linear # linear, or rbf with the median distance as its width
  c: [1.0e-5, 1.0e-4, 1.0e-3, 1.0e-2] # of several values, one is selected on the validation speakers
  epsilon: 0.1 # standard deviations of the target
gpr:
  members: 30
  hyperparameters: relative # relative (to the median distance and the target), or absolute: 10^[-1, 3]
  margin: 0.05 # members further than this below the best on the validation speakers are dropped
dnn:
  members: 4
  test_members: null # members when training for test or for a saved model; null uses `members`
  heldout_members: 2 # members that are also trained without the validation speakers, for calibration
  layers: [512, 512]
  epochs: 6
  min_steps: 100 # a small corpus gets more epochs, to reach this number of steps
  batch: 128
  learning_rate: 2.0e-4
  l1: rescale # rescale (each layer to its initial L1 norm after each epoch), penalty, or none
  penalty: 1.0e-5
multikernel:
  learn_rows: 1500 # rows used to learn the weights of the feature groups
  components: 30 # of the nonlinear part; null keeps the exact model, and with it every training vector
large: # above `exact_rows`, kernel models use `landmarks`, and clustering stores no distance matrix
  exact_rows: 6000
  landmarks: 3000

clusters:
  dimensions: 80 # of the speaker LDA
kmeans:
  candidates: 1000 # features that the greedy search tries

# ---- Systems ----
recipe: # the defaults of every system
  vectors: [acoustic] # acoustic, kl, ivector, units, compare, encoder, table, conditions, turns, share, or a plugin's name
  transforms: [standardize] # drop_length, standardize, balance, minmax, length_norm, select, lda, wccn, nap
  models: [multikernel] # multikernel, gpr, dnn, svm, mean, or a plugin's name
  fusion: average # average, borda, borda_reference
  pooling: none # none, clusters, kmeans, speakers
  per_corpus: false # standardise each corpus separately, and rescale its labels
  by_task: false # with a task column: one score per visit, with a weight for each task
  choose_by: rmse # rmse or spearman: the metric for model selection on the validation speakers

systems: # by name; each overrides `recipe` and any stage settings
  mean:
    vectors: [conditions]
    transforms: []
    models: [mean]
    fusion: average
    pooling: none
    by_task: false
    copies: { each: 0 }
    per_corpus: false # it becomes true where another system rescales the labels
  default:
    vectors: [acoustic, kl, units, turns]
    transforms: [drop_length, standardize]
    by_task: true
    copies: { each: 2 }
    # With less than 20 s of speech each, components would learn single speakers' vowels.
    ubm: { components: 64, max_frames: 300000, frames_per_component: 2000 }
    kl: { occupancy: true }
    standardize: { clip: 3 }
  pretrained:
    like: default
    vectors: [acoustic, kl, units, turns, encoder]
  clustered:
    vectors: [ivector, kl, acoustic]
    transforms: [standardize, balance]
    models: [gpr, dnn]
    fusion: borda
    pooling: clusters
  # The baseline and the papers use untrimmed files.
  compare_svr:
    vectors: [compare]
    trim: { margin: null }
    models: [svm]
    choose_by: spearman
  grosz_nativeness:
    vectors: [compare]
    trim: { margin: null }
    per_corpus: true
    models: [dnn]
    dnn: { layers: [2000, 2000, 2000], members: 20, test_members: 50 }
  grosz_parkinson:
    vectors: [compare]
    trim: { margin: null }
    transforms: [standardize, select]
    models: [dnn]
    dnn: { layers: [1000, 1000, 1000, 1000, 1000], members: 20, test_members: 50 }
    gpr: { members: 100, hyperparameters: absolute }
    pooling: kmeans
    choose_by: spearman
  cummins_kl:
    vectors: [kl]
    trim: { margin: null }
    kl: { iterations: 5 }
    transforms: [minmax]
    models: [svm]
    svm: { c: [1] }
  cummins_ivector:
    like: cummins_kl
    vectors: [ivector]
    windows: { seconds: 60 }
