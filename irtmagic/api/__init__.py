"""What users call. In: their data, model and options. Out: objects that display themselves.

fitting, running               the two fit functions, and the course that they have in common
reading, options               their data and spec, and their other arguments
grouping, covariates,          from those options to the model's population, and to the items
    fixed_items                that a bank fixes
results, fitted,               `Fit`, each part on the one before: what needs no persons, what
    diagnostics, fit           needs them, the methods that judge it, and its outputs
skill_results, skill_fit,      what differs in those where the traits are skills
    skill_plots
plots, report_page, datatree   a fit as figures, as an HTML page and for ArviZ
exploration, q_check           a Q-matrix found, and one checked
comparison                     several fits ranked
loading                        a saved fit or bank opened
bank, bank_tables              items with known parameters, and their tables
linking, transformation        changes of their metric
scales                         scales, cuts, sum scores and short forms, for fits and banks alike
"""
