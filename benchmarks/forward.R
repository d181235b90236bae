# Time binomial cv.glmnet for forward.py. Arguments: a file of doubles, its rows, and the number of training sets.
# Its columns are each training set's fold ids (0 outside the set), y, then X.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
table <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), nrow = as.integer(arguments[2]))
sets <- as.integer(arguments[3])
seconds <- function(set) {
  rows <- table[, set] > 0
  X <- table[rows, -(1:(sets + 1))]
  y <- table[rows, sets + 1]
  taken <- system.time(cv.glmnet(X, y, family = "binomial", alpha = 0.5, foldid = table[rows, set]))
  sum(taken[c("user.self", "sys.self")])
}
invisible(seconds(1)) # the first call also loads code
cat(sum(sapply(1:sets, seconds)))
