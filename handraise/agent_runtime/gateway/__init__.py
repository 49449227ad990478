"""An MCP server in front of another, which turns each tool call into a request.

    client ─▶ stdio | listen ─▶ relay ─▶ process | remote | sse ─▶ server
                                  └─▶ gate (with previews) ─▶ approvals ─▶ Handraise

It relays JSON-RPC messages rather than joining an SDK's server to its client. So the client and the server
agree on the protocol's version between themselves, and what the gateway does not know passes unchanged.
"""
