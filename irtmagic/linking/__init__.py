"""Items with known parameters in; their curves, or the same items on another metric, out.

`items` holds them with their `codes`, once `parameters` has checked what `tables`, `r_tables` or
`bmat` read. `bank` changes their metric, by the `monotone` polynomials that `links` and `rescaling`
find.
"""
