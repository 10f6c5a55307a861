// Drives a chat with the official AG-UI client, and prints what each run left it with as JSON.
// usage: TOOLGATE_TOKEN=… node chat.js API_URL STEPS, where STEPS is JSON: [{say} or {answer: [{status, payload}, …]}, …]

import { HttpAgent } from "@ag-ui/client";
import { MessageSchema } from "@ag-ui/core/schemas";

const [api, steps] = process.argv.slice(2);
const headers = { authorization: `Bearer ${process.env.TOOLGATE_TOKEN}` };
const agent = new HttpAgent({ url: `${api}/messages`, headers, threadId: "chat" });

const runs = [];
for (const { say, answer } of JSON.parse(steps)) {
  if (say) agent.addMessage({ id: crypto.randomUUID(), role: "user", content: say });
  const resume = answer?.map((entry, index) => ({ interruptId: agent.pendingInterrupts[index].id, ...entry }));
  const events = [];
  await agent.runAgent(
    { resume, forwardedProps: { url: "https://cms.example.com/admin/pages/7" } },
    { onEvent: ({ event }) => void events.push(event) },
  );
  runs.push({ events, interrupts: agent.pendingInterrupts });
}
const transcript = await (await fetch(`${api}/sessions/chat/messages`, { headers })).json();
const redrawn = transcript.messages.map((message) => MessageSchema.parse(message));
console.log(JSON.stringify({ runs, messages: agent.messages, redrawn }));
