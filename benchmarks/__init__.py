"""Benchmarks, run as `python -m benchmarks NAME`. Each prints the Markdown tables of docs/benchmarks.md."""
