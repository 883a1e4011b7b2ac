"""Speed and memory, measured on whole processes. Run one with `python -m benchmarks NAME`."""
