"""The experiments behind docs/results.md. Run them with `python -m benchmarks [NAME]...`."""
