"""What the API says about episodes, worked out from their verified records."""
