"""Items with known parameters in; their curves, or the same items on another metric, out.

`bank` holds them, once `parameters` has checked what `tables` read or drew. `links` and
`rescaling` find changes of metric, as `monotone` polynomials.
"""
