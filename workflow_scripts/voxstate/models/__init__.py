"""Estimators, their fitted predictors, and the fusion and calibration of their scores.

In array shapes, `outputs` is 1 for a regression or two classes, and otherwise the class count.
Validation scores are always from models that were trained without the scored speakers.
"""
