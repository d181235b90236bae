"""numba and BLAS. Kernels see arrays and scalars only."""
