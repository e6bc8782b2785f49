"""Estimates and response patterns in; each person's score out.

`calibration` is a model with its estimates and no persons: it scores through one of the
`METHODS` there, for a fit, a saved file and an item bank alike. `distributions` turns a user's
prior into nodes. Each method has a file: `eap` and `ml`.
"""
