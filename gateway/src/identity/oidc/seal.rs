//! Encrypts what the gateway keeps in the browser or the database.

use aws_lc_rs::{
    aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hkdf::{HKDF_SHA256, Salt},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Serialize, de::DeserializeOwned};

/// Its key comes from the client secret, which every gateway has and the database does not.
pub struct Seal(LessSafeKey);

impl Seal {
    pub fn new(secret: &str, purpose: &str) -> Self {
        let material = Salt::new(HKDF_SHA256, purpose.as_bytes()).extract(secret.as_bytes());
        // Strangers can have any number of attempts sealed, and GCM-SIV survives a repeated nonce.
        let key = material.expand(&[b"loggia"], &AES_256_GCM_SIV).expect("one key is not too long");
        Self(LessSafeKey::new(UnboundKey::from(key)))
    }

    pub fn seal(&self, value: &impl Serialize) -> String {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let mut bytes = serde_json::to_vec(value).expect("the gateway's types have a JSON form");
        self.0
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes)
            .expect("a few kilobytes can be sealed");
        BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &bytes].concat())
    }

    pub fn open<T: DeserializeOwned>(&self, sealed: &str) -> Option<T> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, rest) = bytes.split_first_chunk_mut()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        serde_json::from_slice(self.0.open_in_place(nonce, Aad::empty(), rest).ok()?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_secret_and_purpose_open_an_unaltered_value() {
        let sealed = Seal::new("secret", "tokens").seal(&"value");
        let open = |secret, purpose, text: &str| Seal::new(secret, purpose).open::<String>(text);
        assert_eq!(open("secret", "tokens", &sealed).as_deref(), Some("value"));
        assert_eq!(open("other", "tokens", &sealed), None);
        assert_eq!(open("secret", "attempts", &sealed), None);
        for altered in ["", "AAAA", &sealed[4..], &format!("{sealed}AAAA")] {
            assert_eq!(open("secret", "tokens", altered), None);
        }
    }
}
