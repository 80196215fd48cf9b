-- An operator's word that one person may add a first passkey.
CREATE TABLE passkey_invitations (
    sub TEXT PRIMARY KEY,
    -- Of the code in the link.
    digest TEXT NOT NULL,
    expires_ms BIGINT NOT NULL
);
CREATE INDEX passkey_invitations_by_expiry ON passkey_invitations (expires_ms);
