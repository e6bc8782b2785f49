# Times R's mirt at its defaults. Usage: Rscript mirt.R JOB RESPONSES.bin Q.csv CORRELATED
suppressMessages(library(mirt))
arguments <- commandArgs(trailingOnly = TRUE)
job <- arguments[1]
q <- as.matrix(read.csv(arguments[3]))
cells <- readBin(arguments[2], "integer", file.size(arguments[2]), size = 1)
responses <- matrix(replace(cells, cells < 0, NA), ncol = nrow(q))
colnames(responses) <- paste0("item", seq_len(nrow(q)))
type <- if (max(cells) > 1) "gpcm" else "2PL"
model <- mirt.model(q, COV = if (as.logical(arguments[4])) !diag(ncol(q)))
seconds <- function(code) system.time(code)[["elapsed"]]
report <- function(...) cat("\n", jsonlite::toJSON(list(...), auto_unbox = TRUE, digits = 6), "\n")
cat("ready\n")
flush(stdout())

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
  run <- function() {
    fit <<- switch(job,
      k1 = mirt(responses, 1, itemtype = "monopoly", monopoly.k = 1, verbose = FALSE),
      k2 = mirt(responses, 1, itemtype = "monopoly", monopoly.k = 2, verbose = FALSE),
      mhrm = mirt(responses, model, itemtype = type, method = "MHRM", verbose = FALSE),
      mirt(responses, model, itemtype = type, verbose = FALSE)
    )
    if (job == "scores") fscores(fit, full.scores.SE = TRUE)
  }
  taken <- seconds(run())
  if (taken < 1) taken <- median(replicate(3, seconds(run())))
  report(seconds = taken, log_likelihood = as.numeric(logLik(fit)))
}
