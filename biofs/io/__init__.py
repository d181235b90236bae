"""Studies in, from GEO, tables and R objects; results out, as .h5ad and CSV."""

from biofs.io.choice import ChoiceNeeded
from biofs.io.labels import label_from
from biofs.io.orientation import ORIENTATIONS, Orientation
from biofs.io.reader import is_accession, read
from biofs.io.writers import write_csv, write_h5ad

__all__ = [
    "ORIENTATIONS",
    "ChoiceNeeded",
    "Orientation",
    "is_accession",
    "label_from",
    "read",
    "write_csv",
    "write_h5ad",
]
