// Starts a server as a stdio client's configuration says, with the official TypeScript client. It then makes each call
// that the test gives it, and tells the test what it saw.
// usage: node stdio.js SERVER, where SERVER is JSON: {command, args, env}

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { ask } from "./browser/ask.js";

const client = new Client({ name: "toolgate-tests", version: "1" });
await client.connect(new StdioClientTransport(JSON.parse(process.argv[2])));
let call = await ask("seen", await client.listTools());
while (call) {
  call = await ask("seen", await client.callTool(call));
}
await client.close();
