// The parts of the assistant API that the panel reads.

export interface Card {
  id: string;
  toolCallId: string;
  tool: string;
  title: string;
  summary?: string;
  effects?: string[];
  description?: string;
  app?: string;
  request?: { method: string; url: string; body?: string };
  target?: { name: string; link: string | null; new?: boolean };
  targetLines?: string[];
  dryRunJson?: string;
  asks?: { approvers?: string; count: number; because?: string }[];
  approvers?: string[];
  canApprove?: boolean;
  status: string;
  argumentsJson?: string;
  expiresAt?: string;
  lastRanAt?: string;
  lastRunStatus?: string;
  result?: unknown;
  notes?: string[];
  message?: string;
}

export interface CallMetadata {
  title: string;
  readOnly: boolean;
}

export interface Result {
  toolCallId: string;
  content: string;
  metadata: { isError: boolean; reason?: string; actionId?: string };
}

export type Message =
  | { role: "user"; content: string }
  | ({ role: "tool" } & Result)
  | {
      role: "assistant";
      id: string;
      content: string;
      toolCalls: { id: string; function: { name: string }; metadata: CallMetadata }[];
    };

export interface Transcript {
  messages: Message[];
  cards: Card[];
}

export type RunEvent =
  | { type: "TEXT_MESSAGE_CONTENT"; messageId: string; delta: string }
  | { type: "TEXT_MESSAGE_END" }
  | { type: "TOOL_CALL_START"; toolCallId: string; toolCallName: string; metadata: CallMetadata }
  | ({ type: "TOOL_CALL_RESULT" } & Result)
  | { type: "CUSTOM"; name: string; value: Card }
  | { type: "RUN_FINISHED" }
  | { type: "RUN_ERROR"; code: string; message: string };

export interface RunInput {
  messages?: { id: string; role: "user"; content: string }[];
  resume?: { interruptId: string; status: "resolved"; payload: { approved: boolean } }[];
}

export interface Chart {
  kind: "line" | "bar";
  title: string;
  source: string;
  x: string;
  labels: string[];
  series: { name: string; values: (number | null)[] }[];
}

/** Markdown, parsed. A string is text. */
export type Piece = string | { tag: string; children: Piece[]; href?: string; start?: number };

/** What a conversation asks of the element around it. */
export interface Owner {
  send(text: string): void;
  decide(actionId: string, approved: boolean): void;
  changed(detail: { tool: string; actionId?: string }): void;
}
