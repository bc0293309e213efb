"""Tools from MCP servers. Import `McpServer` from `rna.tools`."""
