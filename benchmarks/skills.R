# Times R's CDM. Usage: Rscript skills.R RESPONSES.csv Q.csv FAMILY LOG_LIKELIHOOD
# Its tolerance is tightened until it comes within 0.01 of ours, or settles; that run is timed.
suppressMessages(library(CDM))
given <- commandArgs(TRUE)
data <- read.csv(given[1])
q <- as.matrix(read.csv(given[2]))
rule <- c(dina = "DINA", dino = "DINO", additive = "ACDM", lcdm = "GDINA")[[given[3]]]
fitters <- list(gdina = function(tolerance) {
  gdina(data, q, rule = rule, linkfct = if (rule == "ACDM") "logit" else "identity",
        reduced.skillspace = FALSE, conv.crit = tolerance, dev.crit = 100 * tolerance,
        maxit = 5000, calc.se = FALSE, progress = FALSE)
})
if (rule %in% c("DINA", "DINO")) {
  fitters$din <- function(tolerance) {
    din(data, q, rule = rule, conv.crit = tolerance, dev.crit = tolerance / 100, maxit = 5000,
        progress = FALSE)
  }
}
for (name in names(fitters)) {
  before <- -Inf
  for (tolerance in 10^-seq(2, 6, 0.5)) {
    seconds <- system.time(fit <- fitters[[name]](tolerance))[["elapsed"]]
    value <- as.numeric(logLik(fit))
    if (abs(value - as.numeric(given[4])) < 0.01 || (value - before < 0.01 && tolerance < 1e-4)) break
    before <- value
  }
  cat(sprintf("%s %.3f %.3f\n", name, seconds, value))
}
