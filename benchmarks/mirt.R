# Times R's mirt at its defaults. Usage: Rscript mirt.R JOB RESPONSES.csv Q.csv
suppressMessages(library(mirt))
arguments <- commandArgs(trailingOnly = TRUE)
job <- arguments[1]
responses <- read.csv(arguments[2])
q <- as.matrix(read.csv(arguments[3]))
seconds <- function(code) system.time(code)[["elapsed"]]
report <- function(...) cat("\n", jsonlite::toJSON(list(...), auto_unbox = TRUE, digits = 6), "\n")

if (job == "diagnostics") {
  fit <- mirt(responses, 1, verbose = FALSE)
  warm <- function(run) min(replicate(3, seconds(run())))
  report(
    item_fit = warm(function() itemfit(fit)),
    local_dependence = warm(function() residuals(fit, type = "Q3", verbose = FALSE)),
    person_fit = warm(function() personfit(fit)),
    model_fit = warm(function() M2(fit)),
    reliability = warm(function() empirical_rxx(fscores(fit, full.scores.SE = TRUE)))
  )
} else {
  taken <- seconds(fit <- if (job == "ml") {
    mirt(responses, mirt.model(q), verbose = FALSE)
  } else {
    mirt(responses, 1, itemtype = "monopoly", monopoly.k = as.integer(job), verbose = FALSE)
  })
  report(seconds = taken, log_likelihood = as.numeric(logLik(fit)))
}
