"""Ways to judge a fit, one a module. Each returns a table whose `flag` says what to look at."""
