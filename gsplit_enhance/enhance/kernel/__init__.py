"""The filter's Numba kernel. Only `arguments` can be imported without loading Numba."""
