"""What users call. In: their data, model and options. Out: objects that display themselves.

qmatrix, fmp          the two fit functions; `options` and `fmp_inputs` check their arguments
fit, qfit, fmpfit     what they return, with `diagnostics`, `person_table` and `q_check`
comparison            several fits, ranked
bank                  items with known parameters
metrics/              a bank linked to another, or rescaled
showing/              a fit's plots and report
saving/               a fit as a file, and back
studies/              simulated data, and fits set beside the truth
"""
