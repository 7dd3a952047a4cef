"""Training on several processes: under torchrun, and on a partitioned graph with DistDGL."""
