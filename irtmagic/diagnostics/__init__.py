"""A `Solution` in; tables that judge it out. A table's `flag` says what to look at.

Each module is one way to judge a fit. They share `context` (the estimates at which a model is
tested), `significance` and `rest_scores`.
"""
