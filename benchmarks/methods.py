"""The quick methods on the benchmark sets, each set on one series of outer folds."""

import logging

import pandas as pd
from anndata import AnnData
from sets import benchmark_sets

import biofs as bf

METHODS = {
    "stackfeat": "stackfeat",
    "paper's stop": bf.StackFeat(stop="auc"),
    "hcvr": "hcvr",
    "hcvr, veto": bf.HCVR(vote="veto"),
    **{name: name for name in ("mrmr", "lasso", "elasticnet", "anova", "random")},
}


def main():
    logging.disable(logging.WARNING)
    print(f"| Held-out AUC (markers) | {' | '.join(METHODS)} |\n" + "|---" * (1 + len(METHODS)) + "|")
    tables = []
    for name, (X, y, groups) in benchmark_sets().items():
        obs = pd.DataFrame({"label": y} | ({} if groups is None else {"patient": groups})).rename(index=str)
        tables.append(bf.tl.compare(AnnData(X, obs), "label", METHODS))
        cells = (
            f"{row.score:.3f}{'*' * (row.p_value < 0.05)} ({row.n_markers:.0f})" for row in tables[-1].itertuples()
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    means = sum(table[["score", "n_markers", "stability"]] for table in tables) / len(tables)
    print(f"| Mean | {' | '.join(f'{row.score:.3f} ({row.n_markers:.0f})' for row in means.itertuples())} |")
    print(f"| Mean stability | {' | '.join(f'{value:.2f}' for value in means['stability'])} |")


if __name__ == "__main__":
    main()
