"""Every rule and fixed sentence that is particular to English."""
