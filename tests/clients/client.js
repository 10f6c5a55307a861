// Lists and calls tools with an official TypeScript client, and prints what it saw as JSON.
// usage: TOOLGATE_TOKEN=… node client.js URL auto|legacy|sdk-1 CALLS, where CALLS is JSON: [{name, arguments}, …]

import { connect, withToken } from "./connect.js";

const [url, mode, calls] = process.argv.slice(2);
const { client, transport } = await connect(url, mode, withToken);
const { tools } = await client.listTools();
const answers = [];
for (const call of JSON.parse(calls)) {
  answers.push(await client.callTool(call).catch(({ code, message }) => ({ code, message })));
}
console.log(JSON.stringify({ version: transport.protocolVersion, tools, answers }));
await client.close();
