"""A model and response patterns in; a `Solution` out. Start reading at `fitting`.

checks, direction, forms    refuse data that the model would get wrong
empirical_priors, starts    default priors and start values
mode, polynomial_search     maximum likelihood, through `optimizer`; and the choice of k
nuts                        the posterior, through `chains`, `targets` and `mass_matrix`
results, summary            what is kept of either, and its standard errors or intervals

All of them move in the unbounded `coordinates`, with derivatives from `chain_rule`.
"""
