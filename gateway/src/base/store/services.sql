-- The service has had untrusted content from the app. It has no session for the mark to end with.
CREATE TABLE service_reads (
    sub TEXT NOT NULL,
    app TEXT NOT NULL,
    expires_ms BIGINT NOT NULL,
    PRIMARY KEY (sub, app)
);
