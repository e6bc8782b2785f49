# Seconds for mirt's exploratory fit with its default settings, and the log-likelihood.
suppressMessages(library(mirt))
given <- commandArgs(trailingOnly = TRUE)
data <- read.csv(given[1])
fitting <- system.time({
  fit <- mirt(data, as.integer(given[2]), itemtype = "graded", verbose = FALSE)
  rotated <- summary(fit, rotate = "oblimin", verbose = FALSE)
})
cat(fitting[["elapsed"]], extract.mirt(fit, "logLik"))
