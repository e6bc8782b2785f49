"""A model and response patterns in; a `Solution` out. Start reading at `fitting`.

checks, direction, forms    refuse data that the model would get wrong
empirical_priors            default priors
starts, given_start         start values from the data, and from given items
search, mode, optimizer     maximum likelihood: k by k, round by round, and step by step
exploratory                 the same for every item on every trait
skills, em                  the same for skills, from several starts
nuts                        the posterior, through `chains`, `targets` and `mass_matrix`
results, summary            what is kept of either, and its standard errors or intervals
item_table                  the estimates as journals print them

All of them move in the unbounded `coordinates`, with derivatives from `chain_rule`.
"""
