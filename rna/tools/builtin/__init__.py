"""The tools that come with rna. Import them from `rna.tools`."""
