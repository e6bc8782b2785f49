"""The one model: a checked spec in; its parameters, priors and response probabilities out.

    families -> table -> model -> items -> curves
                           |-> estimates (the model at given values), program (as NumPyro code)

`build` makes a `Model` from a spec and the responses. `population` has the traits' distribution,
with `groups`, and with a `regression` or a `flexible` shape as a `tilt`. `fixed` has known items,
`skills` and `profiles` the model of skills, with its `skill_reporting` and `skill_program`,
`polynomials` the monotone polynomials, `links` the link functions, `metric` the scale of scores,
`rotation` and `loadings` the terms of factor analysis, and `reporting` the names and tables that
users see. The formulas run on NumPy and on JAX arrays alike, so that maximum likelihood needs no
compilation and NUTS shares them all.
"""
