"""numba and BLAS. Kernels see arrays and scalars only."""

from biofs.kernels.compiling import prepare_compiler

prepare_compiler()
