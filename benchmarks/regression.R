# Seconds for TAM's weighted 2PL with a latent regression, its log-likelihood and its coefficients.
suppressMessages(library(TAM))
data <- read.csv(commandArgs(trailingOnly = TRUE)[1])
items <- data[startsWith(names(data), "i")]
covariates <- as.matrix(data[startsWith(names(data), "x")])
weights <- data$weight / mean(data$weight)
fitting <- system.time(fit <- tam.mml.2pl(items, Y = covariates, pweights = weights, verbose = FALSE))
cat(format(c(fitting[["elapsed"]], -fit$deviance / 2, fit$beta[-1] / sqrt(fit$variance[1])), digits = 12))
