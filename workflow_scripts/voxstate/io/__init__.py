"""Readers and writers for tables, workbooks, ARFF, Kaldi data directories and turn files."""
