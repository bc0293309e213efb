"""Word processors' documents and slides."""
