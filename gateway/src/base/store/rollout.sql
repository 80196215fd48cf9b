CREATE TABLE pauses (
    -- A pattern of tools' names, or '' for every agent.
    tools TEXT PRIMARY KEY,
    reason TEXT,
    paused_by TEXT NOT NULL,
    since_ms BIGINT NOT NULL
);

-- How many calls each observed rule would have stopped.
CREATE TABLE observations (
    -- Of the rule, so that an edited rule starts from nothing.
    digest TEXT NOT NULL,
    tool TEXT NOT NULL,
    would TEXT NOT NULL,
    calls BIGINT NOT NULL,
    first_ms BIGINT NOT NULL,
    last_ms BIGINT NOT NULL,
    PRIMARY KEY (digest, tool, would)
);
