# Seconds for mirt's fscores on known items. The scores go to a file, for comparison.
suppressMessages(library(mirt))
given <- commandArgs(trailingOnly = TRUE)
items <- read.csv(given[1], row.names = 1)
data <- read.csv(given[2])
values <- mirt(data, 1, itemtype = given[3], pars = "values")
known <- values$name %in% names(items) & values$item %in% rownames(items)
values$value[known] <- as.matrix(items)[cbind(values$item[known], values$name[known])]
values$est <- FALSE
model <- mirt(data, 1, itemtype = given[3], pars = values, verbose = FALSE)
seconds <- system.time(
  scores <- fscores(model, method = given[4], full.scores.SE = TRUE, verbose = FALSE)
)
write.csv(scores, given[5], row.names = FALSE)
cat(seconds[["elapsed"]])
