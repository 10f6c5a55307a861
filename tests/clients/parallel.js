// An official TypeScript client with a grant makes one call, then many at once, then one more. Prints each outcome.
// usage: TOOLGATE_GRANT='{client, tokens}' node parallel.js URL auto|legacy|sdk-1

import { connect } from "./connect.js";

const [url, mode] = process.argv.slice(2);
const kept = JSON.parse(process.env.TOOLGATE_GRANT);
const redirectUrl = "http://127.0.0.1:5000/cb";
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => (kept.verifier = verifier),
  redirectToAuthorization: () => console.error("the client was signed out"),
  invalidateCredentials: (what) => delete kept[what],
};

const { client } = await connect(url, mode, { authProvider });
const call = (id) =>
  client.callTool({ name: "get_page", arguments: { id } }).then(({ isError }) => (isError ? "refused" : "ok"), String);
const outcomes = [await call("held")];
outcomes.push(...(await Promise.all(Array.from({ length: 12 }, () => call("1")))), await call("1"));
console.log(JSON.stringify(outcomes));
await client.close();
