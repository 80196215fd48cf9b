-- The session has had untrusted content from the app.
CREATE TABLE untrusted_reads (
    session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    app TEXT NOT NULL,
    PRIMARY KEY (session, app)
);
