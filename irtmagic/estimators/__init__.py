"""From a model and responses to estimates: quadrature, maximum likelihood and NUTS."""
