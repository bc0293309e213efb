"""What the `Agent` facade is made of: wiring, starting, deciding, forking and replaying."""
