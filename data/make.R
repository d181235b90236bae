# Writes the example data into this folder. Needs Debian's r-bioc-all and r-cran-kernlab.
#   Rscript data/make.R data
folder <- commandArgs(trailingOnly = TRUE)[1]
save_table <- function(table, name) write.csv(table, gzfile(file.path(folder, name), compression = 9), row.names = FALSE)

suppressMessages(library(ALL))
data(ALL)
leukemia <- ALL[, startsWith(as.character(ALL$BT), "B") & ALL$mol.biol %in% c("BCR/ABL", "NEG")]
save_table(data.frame(sample = colnames(leukemia), label = leukemia$mol.biol, age = leukemia$age, sex = leukemia$sex),
           "leukemia_samples.csv.gz")
save_table(data.frame(probe = rownames(leukemia), round(exprs(leukemia), 4), check.names = FALSE), "leukemia.csv.gz")

data(spam, package = "kernlab")
names(spam)[names(spam) == "type"] <- "label"
save_table(spam, "spambase.csv.gz")
