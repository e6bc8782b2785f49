"""A fit in, a file out, and back again.

    Fit <-> records <-> archive (a zip file)

`storage` does that for save and load, and `cache` for the fit functions. A file without responses
loads as a `calibration`. `datatree` hands a fit to ArviZ.
"""
