"""The Gaussian process: kernels, fitting, exact and inducing-point posteriors, and draws."""
