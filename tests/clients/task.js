// The official TypeScript client follows two parked calls as tasks: one that it cancels, and one that the test approves
// once its link has been opened. Prints what it saw.
// usage: TOOLGATE_TOKEN=… node task.js URL APP_URL

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";

import { withToken } from "./connect.js";

const [url, app] = process.argv.slice(2);
const tasks = new TasksClientExtension();
const capabilities = { elicitation: { url: {} } };
const options = { versionNegotiation: { mode: "auto" }, capabilities, extensions: [tasks] };
const client = new Client({ name: "toolgate-tests", version: "1" }, options);
await client.connect(new StreamableHTTPClientTransport(new URL(url), withToken));

const call = () => tasks.callTool({ name: "edit", arguments: { id: "1" } });
const unwanted = (await call()).task.taskId;
await tasks.cancel(unwanted);

const { taskId } = (await call()).task;
const statuses = new Set();
let link;
const ended = await tasks.waitFor(taskId, {
  pollIntervalMs: 100,
  async onUpdate({ status, inputRequests }) {
    if (inputRequests) {
      link = inputRequests.approval.params.url;
      await tasks.update(taskId, { approval: { action: "accept" } });
    }
    if (status === "working" && !statuses.has(status)) await fetch(`${app}/opened/${taskId}`);
    statuses.add(status);
  },
});
const cancelled = await tasks.get(unwanted);
const read = await tasks.callTool({ name: "export", arguments: { all: false } });
const seen = { statuses: [...statuses], link, result: ended.result.structuredContent };
console.log(JSON.stringify({ ...seen, cancelled: cancelled.status, read: read.kind }));
await client.close();
