name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    # Ubuntu's chromium package is a snap, and .ci/run installs Debian's.
    container: python:3.14-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      # Without the corpora and a Slurm cluster, their tests are skipped; see docs/development.md.
      - run: bash .ci/run
