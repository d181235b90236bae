# Time cv.glmnet for enet.py. Arguments: a file of doubles (fold ids, y, then X by column), its rows, and repeats.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
table <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), nrow = as.integer(arguments[2]))
X <- table[, -(1:2)]
fit <- function() cv.glmnet(X, table[, 2], family = "gaussian", alpha = 0.5, foldid = table[, 1])
cat(min(replicate(as.integer(arguments[3]), sum(system.time(fit())[c("user.self", "sys.self")]))))
