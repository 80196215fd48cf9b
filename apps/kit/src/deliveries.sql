-- By `at_ms`, a receiver had taken every event of this type up to `seq`.
CREATE TABLE kit_outbox_deliveries (
    type TEXT NOT NULL,
    seq BIGINT NOT NULL,
    at_ms BIGINT NOT NULL,
    PRIMARY KEY (type, seq)
);
