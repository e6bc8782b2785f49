# Seconds for mirt's fit of two groups, and for its DIF tests of each item against all the others.
suppressMessages(library(mirt))
given <- commandArgs(trailingOnly = TRUE)
data <- read.csv(given[1])
items <- data[names(data) != "group"]
equal <- c("free_means", "free_var", "slopes", "intercepts")
fitting <- system.time(
  fit <- multipleGroup(items, 1, factor(data$group), itemtype = given[2], invariance = equal, verbose = FALSE)
)
steps <- max(items)
parameters <- c("a1", if (steps == 1) "d" else paste0("d", seq_len(steps)))
testing <- system.time(tests <- DIF(fit, parameters, scheme = "drop", verbose = FALSE))
cat(fitting[["elapsed"]], testing[["elapsed"]], extract.mirt(fit, "logLik"), tests$X2)
