"""NumPy's operators, ufuncs and functions on `CudaArray`. Only `arithmetic` is loaded with the package."""
