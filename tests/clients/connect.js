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

// What the client learns by OAuth goes into `kept`.
export const authProviderOver = (kept, redirectUrl) => ({
  redirectUrl,
  clientMetadata: { client_name: "Desktop client", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => (kept.verifier = verifier),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => (kept.discovery = discovery),
  redirectToAuthorization: (page) => (kept.page = page.href),
  invalidateCredentials: (what) => delete kept[what],
});
