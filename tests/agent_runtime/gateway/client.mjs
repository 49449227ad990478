// Makes one tool call with an official TypeScript client, and prints the result and the protocol's version.
import { createRequire } from "node:module";

const { packages, sdk, modern, command, url, name, args } = JSON.parse(process.argv[2]);
const require = createRequire(`${packages}/`);
const paths =
  sdk === 1
    ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"]
    : ["client", "client/stdio"];
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign(
  {},
  ...paths.map((path) => require(`@modelcontextprotocol/${path}`)),
);

const client = new Client({ name: "test", version: "1" }, modern ? { versionNegotiation: { mode: "auto" } } : {});
const requestInit = { headers: { Authorization: "Bearer order-bot-token" } };
await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit })
    : new StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env }),
);
await client.listTools(); // so that it checks each result against the tool's output schema
const result = await client.callTool({ name, arguments: args });
console.log(JSON.stringify({ result, version: client.getNegotiatedProtocolVersion?.() }));
await client.close();
