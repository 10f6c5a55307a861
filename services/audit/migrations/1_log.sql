-- A stream's head. Whoever changes anything in a stream holds the lock on this row.
CREATE TABLE streams (
    stream_key BIGINT PRIMARY KEY,
    workspace TEXT NOT NULL,
    name TEXT NOT NULL,
    first_event BIGINT NOT NULL DEFAULT 0,
    next_event BIGINT NOT NULL,
    action_count BIGINT NOT NULL
) WITHOUT ROWID;

-- The log itself. Rows are inserted and trimmed, never updated.
CREATE TABLE events (
    stream_key BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    action_key BLOB NOT NULL,
    -- The same action's event before this one, or -1. The chain spares an index on action_key.
    previous BIGINT NOT NULL,
    -- What it does to the counts of calls, if anything. Before the body, so that it is read without it.
    mark BIGINT,
    body BLOB NOT NULL,
    PRIMARY KEY (stream_key, sequence)
);

-- Where each action stands, derived from its events.
CREATE TABLE actions (
    action_key BLOB PRIMARY KEY,
    stream_key BIGINT NOT NULL,
    first_event BIGINT NOT NULL,
    last_event BIGINT NOT NULL,
    phase BIGINT NOT NULL,
    status BIGINT NOT NULL,
    -- Hashes of the status together with the user, the tool, and both.
    by_user BIGINT NOT NULL,
    by_tool BIGINT NOT NULL,
    by_both BIGINT NOT NULL,
    -- The same with the chat, if there is one.
    by_session BIGINT
) WITHOUT ROWID;

-- Every combination of filters is a range in one of these, or one range per status, so no search sifts through rows.
CREATE INDEX actions_status ON actions (status, action_key);
CREATE INDEX actions_by_user ON actions (by_user, action_key);
CREATE INDEX actions_by_tool ON actions (by_tool, action_key);
CREATE INDEX actions_by_both ON actions (by_both, action_key);
-- A search within a chat sifts that chat's actions alone.
CREATE INDEX actions_by_session ON actions (by_session, action_key) WHERE by_session IS NOT NULL;

CREATE TABLE open_actions (
    action_key BLOB PRIMARY KEY,
    stream_key BIGINT NOT NULL,
    first_event BIGINT NOT NULL,
    deadline_ms BIGINT NOT NULL
) WITHOUT ROWID;

-- What may still be claimed. Unlike open actions, these last an hour and may be many.
CREATE TABLE holds (
    action_key BLOB PRIMARY KEY,
    stream_key BIGINT NOT NULL,
    first_event BIGINT NOT NULL,
    deadline_ms BIGINT NOT NULL,
    -- A hash of the workspace and the hold key.
    hold_group BIGINT
) WITHOUT ROWID;

CREATE INDEX holds_by_age ON holds (stream_key, first_event);
CREATE INDEX holds_by_deadline ON holds (deadline_ms);
CREATE INDEX holds_by_group ON holds (hold_group) WHERE hold_group IS NOT NULL;

CREATE TABLE retention (
    workspace TEXT PRIMARY KEY,
    keep BIGINT NOT NULL,
    revision BIGINT NOT NULL
) WITHOUT ROWID;

-- Calls by when they began and how they stand: the sums of the events' marks, over stretches of `grain` minutes.
CREATE TABLE call_counts (
    stream_key BIGINT NOT NULL,
    grain BIGINT NOT NULL,
    minute BIGINT NOT NULL,
    status BIGINT NOT NULL,
    calls BIGINT NOT NULL,
    PRIMARY KEY (stream_key, grain, minute, status)
) WITHOUT ROWID;

-- Each stream's first event that is not in those sums. Whoever changes a stream's sums holds the lock on this row.
CREATE TABLE counted (
    stream_key BIGINT PRIMARY KEY,
    next_event BIGINT NOT NULL
) WITHOUT ROWID;
