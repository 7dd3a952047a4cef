"""The fused GPU kernel, in Triton. docs/gpu.md explains how it is laid out, and why."""
