"""A true model in, simulated responses or a recovery study out.

    simulation_inputs -> simulation -> replicates (one fit each) -> result, statistics, plots

`recovery` lays out the replicates and runs them.
"""
