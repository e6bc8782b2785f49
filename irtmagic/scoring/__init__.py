"""Estimates and answers in; each person's score, and what the scores are worth, out.

calibration               a model with its estimates and no persons. It scores through one of the
                          `METHODS` there, for a fit, a saved file and an item bank alike
known_items               one trait's items without their fit, which is the form that those take
eap, modes, plausible     posterior means; MAP, ML and WLE scores; plausible values
likelihood, distributions what the methods share, and priors as nodes
sum_scores                the table from sum scores to the trait
classification            accuracy and consistency at cut scores
short_forms               the items that keep the most precision
"""
