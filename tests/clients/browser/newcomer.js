// Someone whom toolgate has never seen goes from the official client's 401 to a call. If GITEA_PASSWORD is set, they
// connect their Gitea account on the consent page.
// usage: node browser/newcomer.js URL LOGIN CALL. Prints the call's result and the access token, as JSON.

import { inBrowser, screenshots } from "./launch.js";
import { oauthClient, signInAtProvider } from "./sign-in.js";

const [url, login, call] = process.argv.slice(2);
const { GITEA_USER, GITEA_PASSWORD } = process.env;
const oauth = await oauthClient(url);

const result = await inBrowser(async (page) => {
  await page.goto(oauth.kept.page);
  await signInAtProvider(page, login);
  await page.getByRole("link", { name: "content", exact: true }).click();
  await page.waitForURL(/grant=content/);
  if (GITEA_PASSWORD) {
    await screenshots(page, "consent-connect");
    await page.getByRole("button", { name: "Connect gitea" }).click();
    await page.locator("[name=user_name]").fill(GITEA_USER);
    await page.locator("[name=password]").fill(GITEA_PASSWORD);
    await page.getByRole("button", { name: "Sign In" }).click();
    await page.getByRole("button", { name: "Authorize Application" }).click();
    await page.getByText(`as ${GITEA_USER}`, { exact: true }).waitFor();
  }
  const client = await oauth.allow(page);
  const answer = await client.callTool(JSON.parse(call));
  await client.close();
  for (const name of ["credentials", "connections", "people"]) {
    await page.goto(`${url}/console/${name}`);
    await screenshots(page, name);
  }
  return answer;
});

console.log(JSON.stringify({ atFirst: oauth.atFirst, result, token: oauth.kept.tokens.access_token }));
