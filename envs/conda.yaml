# The environment of the jobs under `--sdm conda`. Snakemake and voxstate run outside it.
# The lower bounds are those of pyproject.toml.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - beautifulsoup4>=4.15
  - jinja2>=3.1.6
  - matplotlib-base>=3.11
  - numpy>=2.5
  - pysoundfile>=0.14
  - pytorch>=2.10
  - scikit-learn>=1.9
  - scipy>=1.18
  - soxr-python>=1.1
  - pip
  - pip:
      - av>=19,<20
      - pyreadstat>=1.3.9
      - python-calamine>=0.12
      - python_speech_features==0.6
      - safetensors>=0.8
      - silero-vad==6.3
      # The extras. openSMILE's licence allows research only, and Parselmouth's is the GPL.
      - opensmile>=2.6
      - praat-parselmouth>=0.4.7
      - transformers>=5.27,<6
