// An official TypeScript client makes a call that outlasts its time-out, and after the third progress notification
// makes a second call, by which the test knows to let the first one end. Prints the first call's result.
// usage: TOOLGATE_TOKEN=… node slow.js URL auto|legacy|sdk-1

import { connect, withToken } from "./connect.js";

const [url, mode] = process.argv.slice(2);
const { client } = await connect(url, mode, withToken);
let notifications = 0;
let signal;
const options = {
  timeout: 5000,
  resetTimeoutOnProgress: true,
  onprogress() {
    if (++notifications === 3) signal = client.callTool({ name: "get_page", arguments: { id: "1" } });
  },
};
const call = { name: "create_page", arguments: { title: "Slow" } };
const result = await (mode === "sdk-1" ? client.callTool(call, undefined, options) : client.callTool(call, options));
await signal;
console.log(JSON.stringify(result.structuredContent));
await client.close();
