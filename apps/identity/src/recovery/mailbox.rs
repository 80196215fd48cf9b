//! Links and challenges: random values that expire. They go from the mailbox to the gate inside
//! the server, so neither a tool nor a page ever holds one.

use loggia_kit::{Digest, random_id};
use serde::{Deserialize, Serialize};

/// What the mailbox received.
#[derive(Clone, Serialize, Deserialize)]
pub struct Token {
    value: String,
    pub expires_at_ms: i64,
}

/// What the gate keeps of the token that it sent.
#[derive(Clone, Serialize, Deserialize)]
pub struct TokenVerifier {
    digest: Digest,
    expires_at_ms: i64,
}

pub fn send(sent_at_ms: i64, seconds: u32) -> (TokenVerifier, Token) {
    let value = random_id();
    let expires_at_ms = sent_at_ms + i64::from(seconds) * 1000;
    (
        TokenVerifier { digest: Digest::of_bytes(&value), expires_at_ms },
        Token { value, expires_at_ms },
    )
}

impl TokenVerifier {
    pub fn accepts(&self, token: &Token, now_ms: i64) -> bool {
        now_ms < self.expires_at_ms && Digest::of_bytes(&token.value) == self.digest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verifier_accepts_its_own_token_until_it_expires() {
        let (verifier, token) = send(1_000, 60);
        assert!(verifier.accepts(&token, 60_999));
        assert!(!verifier.accepts(&token, 61_000));
        assert!(!verifier.accepts(&send(1_000, 60).1, 1_000));
    }
}
