"""What an episode may spend, daily allowances, and costs across episodes."""
