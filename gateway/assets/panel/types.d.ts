// The parts of the assistant API that the panel reads, and what the panel's own parts ask of each other.

export interface Card {
  id: string;
  toolCallId: string;
  sessionId?: string;
  user?: string;
  tool: string;
  title: string;
  effect?: string;
  summary?: string;
  effects?: string[];
  description?: string;
  app?: string;
  request?: { method: string; url: string; body?: string };
  target?: { name: string; link: string | null; new?: boolean; changes?: unknown[] };
  targetLines?: string[];
  dryRunJson?: string;
  dryRunFailures?: string;
  asks?: { approvers?: string; count: number; because?: string }[];
  caution?: Caution;
  approvers?: string[];
  canApprove?: boolean;
  obstacle?: { reason: string; message: string };
  status: string;
  argumentsJson?: string;
  files?: { name: string; mediaType: string; size: number }[];
  expiresAt?: string;
  lastRanAt?: string;
  lastRunStatus?: string;
  result?: unknown;
  resultText?: string;
  notes?: string[];
  items?: Item[];
  message?: string;
}

export interface Caution {
  because: string;
  destinations: Destination[];
  hasMoreDestinations: boolean;
  canRemember: boolean;
}

export interface Destination {
  argument: string;
  value: string;
  isLink: boolean;
  isTooLong: boolean;
}

export interface Decision {
  approved: boolean;
  remember?: boolean;
}

export interface Item {
  name: string;
  failed: boolean;
  message: string;
}

export interface Failure {
  code: string;
  message: string;
}

export interface Status {
  workspace: string;
  user: string;
  problem?: Failure;
}

export interface Session {
  id: string;
  title: string;
  updatedAt?: string;
  running: boolean;
  unfinished: boolean;
}

export interface CallMetadata {
  title: string;
  readOnly: boolean;
}

export interface Result {
  toolCallId: string;
  content: string;
  metadata: { isError: boolean; reason?: string; actionId?: string; notes?: string[]; items?: Item[] };
}

export type Message =
  | { role: "user"; id: string; content: string }
  | ({ role: "tool"; id: string } & Result)
  | {
      role: "assistant";
      id: string;
      content: string;
      toolCalls: { id: string; function: { name: string; arguments: string }; metadata: CallMetadata }[];
      metadata: { unfinished: boolean };
    };

export interface Transcript {
  messages: Message[];
  cards: Card[];
  endings: { actionId: string; position: number }[];
  running: boolean;
  unfinished?: Failure;
}

export type RunEvent =
  | { type: "TEXT_MESSAGE_CONTENT"; messageId: string; delta: string }
  | { type: "TOOL_CALL_ARGS"; toolCallId: string; delta: string }
  | { type: "TOOL_CALL_START"; toolCallId: string; toolCallName: string; metadata: CallMetadata }
  | ({ type: "TOOL_CALL_RESULT" } & Result)
  | { type: "CUSTOM"; name: string; value: Card }
  | { type: "RUN_STARTED" | "TEXT_MESSAGE_END" | "RUN_FINISHED" };

export interface RunInput {
  messages?: { id: string; role: "user"; content: string }[];
  resume?: { interruptId: string; status: "resolved"; payload: Decision }[];
  retry?: boolean;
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

/** The detail of a `toolgate-change` event. */
export interface Change {
  tool: string;
  actionId?: string;
}

export interface Question {
  id: string;
  content: string;
  /** Whether it is a chip's text, which the person did not write. */
  isChip?: boolean;
  /** Whether its text is back in the composer. */
  isGivenBack?: boolean;
}

export interface TabState {
  owner: string;
  chat?: string;
  draft?: string;
  /** The last message, until it is known to have arrived. */
  question?: Question;
  wasRunning?: boolean;
}

/** What a card's look depends on, beside the card. */
export interface Surroundings {
  isBusy: boolean;
  isUnsaved: boolean;
  now: number;
}

export interface Composing {
  isBusy: boolean;
  hasModel: boolean;
  pageName: string;
  isUnsaved: boolean;
}

/** What a conversation asks of its chat. */
export interface Requests {
  sendChip(text: string): void;
  decide(actionId: string, decision: Decision): void;
  retry(): void;
  changed(change: Change): void;
}

/** What a chat asks of the panel around it. */
export interface Frame {
  page(): { url: string; unsaved: boolean };
  changed(change: Change): void;
  update(): void;
  sendChip(text: string): void;
  focus(): void;
  wait(milliseconds: number): void;
  gone(chat: { id: string }): void;
}

/** What the list of chats asks of the panel around it. */
export interface Listing {
  current: string;
  countWaiting(): Promise<Map<string, number>>;
  open(id: string): Promise<void>;
  deleted(id: string): void;
}

/** What the panel asks of its element. */
export interface Host {
  page(): { url: string; name: string; unsaved: boolean };
  changed(change: Change): void;
  update(): void;
}
