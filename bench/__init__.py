"""Benchmarks on the real stack. Run each as a module, from the repository's root."""
