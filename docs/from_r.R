# Run biofs on a SummarizedExperiment or an ExpressionSet. See r.md.
# Only bytes and lists cross over: older versions of reticulate, such as Debian 12's, cannot convert NumPy 2's arrays.

python <- function(module) reticulate::import(module, convert = FALSE)

# Returns the markers as a data.frame, best first, with the held-out score in attr(, "performance").
# `method` is "stackfeat" or "hcvr"; further arguments go to that function of biofs.tl.
biofs_markers <- function(object, outcome, method = "stackfeat", assay = 1, ...) {
  bf <- python("biofs")
  adata <- as_anndata(object, assay)
  bf$tl[[method]](adata, outcome, ...)
  bf$tl$evaluate(adata, key = method)

  markers <- as_data_frame(bf$get$markers(adata, key = method)$reset_index(names = "feature"))
  performance <- python("builtins")$dict(bf$get$performance(adata, key = method))
  structure(markers, performance = as_data_frame(python("pandas")$DataFrame(list(performance))))
}

as_anndata <- function(object, assay = 1) {
  if (methods::is(object, "ExpressionSet")) {
    values <- Biobase::exprs(object)
    samples <- Biobase::pData(object)
  } else {
    values <- SummarizedExperiment::assay(object, assay)
    samples <- as.data.frame(SummarizedExperiment::colData(object), optional = TRUE)
  }
  if (is.null(rownames(values))) stop("The features have no names. Set rownames() first.")

  as_array <- function(x, dtype) python("numpy")$frombuffer(writeBin(x, raw()), dtype)
  shape <- reticulate::tuple(ncol(values), nrow(values))
  if (methods::is(values, "dgCMatrix")) {
    parts <- reticulate::tuple(as_array(values@x, "float64"), as_array(values@i, "int32"), as_array(values@p, "int32"))
    X <- python("scipy.sparse")$csr_matrix(parts, shape = shape)
  } else {
    X <- as_array(as.numeric(as.matrix(values)), "float64")$reshape(shape)
  }

  as_cells <- function(x) lapply(if (is.numeric(x)) unname(x) else as.character(x), function(cell) if (!is.na(cell)) cell)
  frame <- python("pandas")$DataFrame
  obs <- frame(lapply(samples, as_cells), index = as.list(rownames(samples)))
  python("anndata")$AnnData(X, obs = obs, var = frame(index = as.list(rownames(values))))
}

as_data_frame <- function(table) {
  columns <- reticulate::py_to_r(python("json")$loads(table$to_json(orient = "columns", double_precision = 15L)))
  as_column <- function(cells) c(logical(), unlist(lapply(cells, function(x) if (is.null(x)) NA else x), use.names = FALSE))
  data.frame(lapply(columns, as_column), check.names = FALSE)
}
