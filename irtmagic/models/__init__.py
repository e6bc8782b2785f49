"""What the models say: probabilities of responses, given item parameters and traits.

The code here runs on NumPy and on JAX arrays alike, so that maximum likelihood needs no
compilation and NUTS shares its every formula.
"""
