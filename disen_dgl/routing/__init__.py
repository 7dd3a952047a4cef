"""The routing operator: its definition in DGL operators, its kernels, the choice between them."""
