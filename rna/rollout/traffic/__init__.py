"""What happens to each request: it is routed, observed, shadowed or answered by rna."""
