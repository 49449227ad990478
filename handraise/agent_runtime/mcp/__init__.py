"""The MCP server: tools that reach a person, and a desktop that only acts through the gate."""
