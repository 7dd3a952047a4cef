"""The fused CPU kernel. docs/reference/routing.md explains how it is laid out, and why."""
