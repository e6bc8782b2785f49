// The M2PL-Q model with the paper's priors, and theta sampled.
data {
  int persons, items, traits, loadings;
  array[loadings] int item, trait;
  array[persons * items] int y;  // item by item
}
parameters {
  vector<lower=0>[loadings] a;
  row_vector[items] b;
  matrix[persons, traits] theta;
}
model {
  matrix[traits, items] slopes = rep_matrix(0, traits, items);
  for (n in 1:loadings) slopes[trait[n], item[n]] = a[n];
  a ~ std_normal();
  b ~ std_normal();
  to_vector(theta) ~ std_normal();
  y ~ bernoulli_logit(to_vector(theta * slopes - rep_matrix(b, persons)));
}
