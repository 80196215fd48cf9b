CREATE TABLE notices (
    seq BIGINT PRIMARY KEY,
    notice TEXT NOT NULL,
    posted_ms BIGINT NOT NULL
);
