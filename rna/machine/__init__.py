"""What the state machine's nodes do. ``rna/graph.py`` joins them."""
