"""Draw the images of figures.md from the built-in example."""

from pathlib import Path

import biofs as bf

adata = bf.datasets.leukemia()
bf.tl.stackfeat(adata, "label")
bf.tl.evaluate(adata)
bf.pl.summary(adata).savefig(Path(__file__).parent / "images" / "summary.png", dpi=90)
