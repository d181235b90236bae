"""NCBI's Gene Expression Omnibus: its file formats, and downloads by accession."""
