CREATE TABLE skipped_events (
    flow TEXT NOT NULL,
    event TEXT NOT NULL,
    PRIMARY KEY (flow, event)
);
