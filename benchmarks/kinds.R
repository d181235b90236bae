# cv.glmnet on given splits, for kinds.py. Arguments: a folder with x.bin, y.csv and splits.csv, and the family.
suppressMessages({library(glmnet); library(survival)})
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
family <- arguments[2]
y <- read.csv("y.csv", header = FALSE)
x <- matrix(readBin("x.bin", "double", file.size("x.bin") / 8), nrow = nrow(y), byrow = TRUE)
y <- switch(family, multinomial = factor(y[[1]]), gaussian = y[[1]], cox = Surv(rank(y[[1]], ties.method = "min"), y[[2]]))
splits <- read.csv("splits.csv", header = FALSE)  # a column per split: the inner fold, or 0 for a test sample
for (split in seq_along(splits)) {
  train <- splits[[split]] > 0
  fit <- suppressWarnings(cv.glmnet(x[train, ], y[train], family = family, alpha = 0.5, foldid = splits[[split]][train]))
  size <- length(unique(unlist(predict(fit, s = "lambda.min", type = "nonzero"))))
  predicted <- predict(fit, x[!train, ], s = "lambda.min", type = "response")
  write.table(cbind(size, matrix(predicted, nrow = sum(!train))), paste0(split, ".txt"), row.names = FALSE, col.names = FALSE)
}
