// Connects the official TypeScript client. The mode is `auto` or `legacy`, or `sdk-1` for its earlier major version.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as Transport1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

export const withToken = { requestInit: { headers: { authorization: `Bearer ${process.env.TOOLGATE_TOKEN}` } } };

export async function connect(url, mode, options) {
  const info = { name: "toolgate-tests", version: "1" };
  const [client, transport] =
    mode === "sdk-1"
      ? [new Client1(info), new Transport1(new URL(url), options)]
      : [new Client(info, { versionNegotiation: { mode } }), new StreamableHTTPClientTransport(new URL(url), options)];
  await client.connect(transport);
  return { client, transport };
}
