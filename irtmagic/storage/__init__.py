"""A `Solution` and its responses in, a file out, and back again.

    Solution <-> records <-> archive (a zip file)

`scoring_files` has the records of a metric and of a bank.
`migration` brings the records of older files up to date, and `cache` keeps fits in a folder.
"""
