"""The fused GPU kernel, in Triton.

All iterations run in one launch, and are recomputed for the backward pass. Work is grouped by
degree (``plan``): nodes with few edges share a program, and others have one each. A hub is cut into
segments, which takes a launch for each iteration. Tiles are of a size that spills no register.

It adds up in float32, also under autocast. Gradients for nodes are added atomically, unless torch
is told to be deterministic. Those for the edges' biases are written once.
"""
