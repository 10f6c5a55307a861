-- When the chat got its last entry, or 0 if that was before this column.
ALTER TABLE chats ADD COLUMN updated_ms BIGINT NOT NULL DEFAULT 0;
CREATE INDEX chats_by_owner ON chats (workspace, owner, updated_ms, chat_key);

-- The lease of the latest run that its person has asked to stop.
ALTER TABLE chats ADD COLUMN stopped_lease BIGINT NOT NULL DEFAULT 0;

-- Why the model's latest answer is unfinished, in toolgate's own words. Both are empty if it is finished.
ALTER TABLE chats ADD COLUMN unfinished_code TEXT NOT NULL DEFAULT '';
ALTER TABLE chats ADD COLUMN unfinished_message TEXT NOT NULL DEFAULT '';
