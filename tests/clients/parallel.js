// An official TypeScript client with a grant makes one call, then many at once, then one more. Prints each outcome.
// usage: TOOLGATE_GRANT='{client, tokens}' node parallel.js URL auto|legacy|sdk-1

import { authProviderOver, connect } from "./connect.js";

const [url, mode] = process.argv.slice(2);
const authProvider = authProviderOver(JSON.parse(process.env.TOOLGATE_GRANT), "http://127.0.0.1:5000/cb");

const { client } = await connect(url, mode, { authProvider });
const call = (id) =>
  client.callTool({ name: "get_page", arguments: { id } }).then(({ isError }) => (isError ? "refused" : "ok"), String);
const outcomes = [await call("held")];
outcomes.push(...(await Promise.all(Array.from({ length: 12 }, () => call("1")))), await call("1"));
console.log(JSON.stringify(outcomes));
await client.close();
