-- One row. The revision rises with every change that takes something away, so one that has fallen shows a loss.
CREATE TABLE installation (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    revision BIGINT NOT NULL,
    -- Empty unless it is paused.
    pause_cause TEXT NOT NULL
) WITHOUT ROWID;

INSERT INTO installation (id, revision, pause_cause) VALUES (1, 0, '');

-- Set on a message that cannot be read or that audit refuses. Each start tries those once more.
ALTER TABLE outbox ADD COLUMN set_aside BIGINT NOT NULL DEFAULT 0;
