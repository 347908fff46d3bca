-- Digests of the prompts that a host has said it will send by itself. They outlive a session, since a schedule does.
CREATE TABLE scheduled_prompts (digest TEXT NOT NULL UNIQUE);
