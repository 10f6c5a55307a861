-- Finds actions by target, approver and the like. It is derived from the events, a little after they are committed.
CREATE TABLE search_terms (
    term BIGINT NOT NULL,
    action_key BLOB NOT NULL,
    -- Hashes of the user and the tool, and a bit for each status that finds the action. They spare a look at `actions`.
    user_key BIGINT NOT NULL,
    tool_key BIGINT NOT NULL,
    flags BIGINT NOT NULL,
    -- An action has one user and tool. In the key, PostgreSQL checks them without reading rows from all over the table.
    PRIMARY KEY (term, action_key, user_key, tool_key)
) WITHOUT ROWID;

-- The same actions in the order of their targets, where the few that match a search lie together.
CREATE TABLE search_paths (
    action_key BLOB PRIMARY KEY,
    -- Hashes of the workspace and of each segment of the target.
    path BLOB NOT NULL,
    -- As in `actions`, with the flags above for a status.
    status BIGINT NOT NULL,
    by_user BIGINT NOT NULL,
    by_tool BIGINT NOT NULL,
    by_both BIGINT NOT NULL
) WITHOUT ROWID;

CREATE INDEX paths_by_status ON search_paths (status, path, action_key);
CREATE INDEX paths_by_user ON search_paths (by_user, path, action_key);
CREATE INDEX paths_by_tool ON search_paths (by_tool, path, action_key);
CREATE INDEX paths_by_both ON search_paths (by_both, path, action_key);

-- Each stream's first event that is not in those tables. Whoever adds a stream's terms holds the lock on this row.
CREATE TABLE searchable (
    stream_key BIGINT PRIMARY KEY,
    next_event BIGINT NOT NULL
) WITHOUT ROWID;

-- Events that people have yet to be told of. A row is inserted in the same commit as its event.
CREATE TABLE notifications (
    stream_key BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    -- The part of the event that may be sent, which outlasts trimming.
    body BLOB NOT NULL,
    was_parked BIGINT NOT NULL,
    due_ms BIGINT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    -- One a line.
    settled_channels TEXT NOT NULL DEFAULT '',
    failure TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (stream_key, sequence)
);

CREATE INDEX notifications_by_due ON notifications (due_ms, sequence);
CREATE INDEX failed_notifications ON notifications (stream_key, sequence) WHERE failure <> '';
