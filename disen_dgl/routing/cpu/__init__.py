"""The fused CPU kernel. docs/routing.md explains how it is laid out, and why."""
