"""The networks that predict for nodes, apart from DisenGCN itself."""
