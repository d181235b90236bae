"""The names and the literature that the methods paragraph draws on."""

from biofs.record import Run

NAMES = {
    "stackfeat": "StackFeat",
    "hcvr": "HCVR",
    "mrmr": "minimum redundancy, maximum relevance (mRMR)",
    "lasso": "the lasso",
    "elasticnet": "the elastic net",
    "stability": "stability selection",
    "anova": "the F statistic",
    "mutual_info": "mutual information",
    "rfe": "recursive feature elimination",
    "sfs": "sequential forward selection",
    "genetic": "a genetic algorithm",
    "random": "a random draw",
    "r:glmnet": "R's glmnet",
    "r:mrmre": "R's mRMRe",
}
REFERENCES = {
    "stackfeat": "StackFeat: a convergent algorithm for optimal predictor selection in genomic data.",
    "hcvr": "HCVR: A Hybrid Approach with Correlation-aware Voting Rules for Feature Selection.",
    "elasticnet": "Zou H, Hastie T (2005). Regularization and variable selection via the elastic net. "
    "Journal of the Royal Statistical Society, Series B 67(2), 301–320. doi:10.1111/j.1467-9868.2005.00503.x",
    "stability": "Meinshausen N, Bühlmann P (2010). Stability selection. "
    "Journal of the Royal Statistical Society, Series B 72(4), 417–473.",
    "interval": "Nadeau C, Bengio Y (2003). Inference for the generalization error. "
    "Machine Learning 52(3), 239–281. doi:10.1023/A:1024068626366",
    "index": "Nogueira S, Sechidis K, Brown G (2018). On the stability of feature selection algorithms. "
    "Journal of Machine Learning Research 18(174), 1–54.",
    "sequential": "Besag J, Clifford P (1991). Sequential Monte Carlo p-values. "
    "Biometrika 78(2), 301–304. doi:10.1093/biomet/78.2.301",
    "tripod": "Collins GS, Reitsma JB, Altman DG, Moons KGM (2015). Transparent reporting of a multivariable "
    "prediction model for individual prognosis or diagnosis (TRIPOD): the TRIPOD statement. "
    "BMJ 350, g7594. doi:10.1136/bmj.g7594",
}


def method_name(run: Run) -> str:
    if run.method == "adapted":
        estimator = run.params["estimator"]
        return f"the selector {estimator.get('$estimator') or estimator['$object']}"
    return NAMES.get(run.method, run.method)


class Citations:
    """Numbers the references in the order in which a page cites them."""

    def __init__(self) -> None:
        self.cited: list[str] = []

    def __call__(self, name: str) -> str:
        """The mark to put after a word; nothing for a method that has no entry."""
        if name not in REFERENCES:
            return ""
        if REFERENCES[name] not in self.cited:
            self.cited.append(REFERENCES[name])
        return f" [{self.cited.index(REFERENCES[name]) + 1}]"
