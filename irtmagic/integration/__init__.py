"""Items and responses in; each pattern's likelihood and posterior over the traits out.

`patterns` holds each distinct response pattern once. `quadrature` chooses and checks one of four
ways to integrate, which have the interface in `posterior`:

grid        the same nodes for everyone, with the fast kernels of `contrasts` and `factored`
enumeration every profile of skills, which is exact
two_tier    a small grid for each block of traits that the model's `structure` sets apart
adaptive    nodes around each person's mode, with curves read from a `lookup` table
"""
