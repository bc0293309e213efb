"""The registry, the policy and the executor."""
