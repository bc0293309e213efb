"""What every layer shares: addresses, JSON values, secrets and the pool of threads."""
