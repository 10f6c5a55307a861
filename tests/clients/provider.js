// A real OpenID Connect provider with a new key, on the port given. Any login is its own subject, with any password.
// `PUT /claims/SUBJECT` sets what its ID tokens say of someone.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";

const [port, clientId, clientSecret] = process.argv.slice(2);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const claims = new Map();

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: clientId,
      client_secret: clientSecret,
      // A native client may come back to any loopback port, and the gateway's is not known yet.
      application_type: "native",
      redirect_uris: ["http://127.0.0.1/console/sign-in/callback"],
    },
  ],
  jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid: randomUUID() }] },
  cookies: { keys: [randomUUID()] },
  pkce: { required: () => true },
  claims: { openid: ["sub"], profile: ["preferred_username", "groups", "oid"] },
  conformIdTokenClaims: false,
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ ...claims.get(sub), sub }) }),
});

provider.use(async (context, next) => {
  if (!context.path.startsWith("/claims/")) return next();
  claims.set(context.path.slice("/claims/".length), await json(context.req));
  context.status = 204;
});

// Its pages import a font from another host.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
});

provider.listen(Number(port), "127.0.0.1", () => console.log("listening"));
