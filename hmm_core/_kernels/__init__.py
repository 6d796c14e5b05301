"""The numba kernels. They check no shapes, so only the public functions may call them."""
