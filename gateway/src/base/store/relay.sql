CREATE TABLE flows (
    -- Sender, type and receiver.
    name TEXT PRIMARY KEY,
    -- The gateway that carries the flow, until its lease ends.
    holder TEXT NOT NULL,
    leased_until_ms BIGINT NOT NULL,
    -- As JSON. It has event ids, never their data.
    progress TEXT NOT NULL
);
