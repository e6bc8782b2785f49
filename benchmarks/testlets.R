# Seconds for mirt's bfactor, and its log-likelihood. The second argument gives each item's testlet.
suppressMessages(library(mirt))
given <- commandArgs(trailingOnly = TRUE)
testlets <- as.integer(strsplit(given[2], ",")[[1]])
testlets[testlets == 0] <- NA
fitting <- system.time(fit <- bfactor(read.csv(given[1]), testlets, verbose = FALSE))
cat(format(c(fitting[["elapsed"]], extract.mirt(fit, "logLik")), digits = 12))
