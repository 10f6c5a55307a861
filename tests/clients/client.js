// Lists and calls tools with an official TypeScript client, and prints what it saw as JSON.
// usage: TOOLGATE_TOKEN=… node client.js URL auto|legacy|sdk-1 CALLS, where CALLS is JSON: [{name, arguments}, …]

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as Transport1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, mode, calls] = process.argv.slice(2);
const info = { name: "toolgate-tests", version: "1" };
const options = { requestInit: { headers: { authorization: `Bearer ${process.env.TOOLGATE_TOKEN}` } } };
const [client, transport] =
  mode === "sdk-1"
    ? [new Client1(info), new Transport1(new URL(url), options)]
    : [new Client(info, { versionNegotiation: { mode } }), new StreamableHTTPClientTransport(new URL(url), options)];

await client.connect(transport);
const { tools } = await client.listTools();
const answers = [];
for (const call of JSON.parse(calls)) {
  answers.push(await client.callTool(call).catch(({ code, message }) => ({ code, message })));
}
console.log(JSON.stringify({ version: transport.protocolVersion, tools, answers }));
await client.close();
