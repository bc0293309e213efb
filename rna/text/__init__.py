"""Work on plain text. Rules that hold only for English are in ``english``."""
