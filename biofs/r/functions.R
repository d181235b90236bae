# What biofs asks of R. Selectors take bare matrices and return positions, so R never rewrites a feature's name.

as_matrix <- function(x) {
  if (!is.list(x)) return(x)
  Matrix::sparseMatrix(i = x$indices, p = x$pointers, x = x$values, dims = x$shape, index1 = FALSE)
}

as_column <- function(column) {
  values <- column$values
  if (is.numeric(values)) values[is.nan(values)] <- NA
  if (column$type != "factor") return(as.vector(values, column$type))
  factor(values, seq_along(column$levels), column$levels, ordered = column$ordered == 1)
}

as_frame <- function(frame) {
  table <- S4Vectors::make_zero_col_DFrame(length(frame$rows))
  for (j in seq_along(frame$columns)) table[[paste0("column", j)]] <- as_column(frame$columns[[j]])
  colnames(table) <- frame$names
  rownames(table) <- frame$rows
  table
}

list(
  glmnet = function(x, y, family, alpha, folds, penalised, lambdas, rule) {
    if (family == "cox") colnames(y) <- c("time", "status")
    fit <- glmnet::cv.glmnet(
      as_matrix(x), y, family = family, alpha = alpha, foldid = folds, penalty.factor = penalised, lambda = lambdas
    )
    each <- coef(fit, s = rule)
    if (!is.list(each)) each <- list(each)
    slopes <- vapply(each, function(b) utils::tail(as.numeric(b), length(penalised)), penalised)
    list(coefficients = slopes, lambda = fit[[rule]])
  },

  mrmre = function(x, y, count) {
    suppressPackageStartupMessages(library(mRMRe))
    set.thread.count(1)
    data <- mRMR.data(data = data.frame(y = y, x))
    fit <- mRMR.classic(data = data, target_indices = 1, feature_count = count)
    list(positions = as.numeric(solutions(fit)[[1]]) - 2)
  },

  summarized_experiment = function(assays, assay_names, samples, features, path) {
    assays <- lapply(assays, function(assay) {
      assay <- as_matrix(assay)
      if (is.matrix(assay)) assay[is.nan(assay)] <- NA else assay@x[is.nan(assay@x)] <- NA
      dimnames(assay) <- list(features$rows, samples$rows)
      assay
    })
    experiment <- SummarizedExperiment::SummarizedExperiment(
      stats::setNames(assays, assay_names), rowData = as_frame(features), colData = as_frame(samples)
    )
    saveRDS(experiment, path)
    list(shape = dim(experiment))
  }
)
