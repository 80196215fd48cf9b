//! Passkeys: the proof that a person, and not a script on the page, said yes.
//!
//! A challenge is stored for one session and one [`Purpose`], and the first answer uses it up.

pub mod invitation;
pub mod manage;
pub mod store;

use std::fmt::Display;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::StatusCode;
use loggia_database::Transaction;
use loggia_protocol::{Digest, Refusal};
use serde::Serialize;
use serde_json::{Value, json};
use webauthn_rs::prelude::{
    Passkey, PasskeyAuthentication, PublicKeyCredential, RegisterPublicKeyCredential, Uuid,
    Webauthn, WebauthnBuilder, WebauthnError,
};

use super::session::{Person, Session};
use crate::{
    base::{refusal, store::transaction::TxResult},
    config::{Config, PublicUrl},
};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose<'a> {
    Approve {
        id: &'a str,
        digest: Digest,
    },
    /// An existing passkey authorizes adding another.
    Add,
    Remove {
        id: &'a str,
    },
    /// Making a passkey. A challenge for the first is useless once the person has one.
    Create {
        first: bool,
    },
}

/// One session's exchanges with its person's authenticator.
pub struct Ceremony<'a> {
    pub public_url: PublicUrl,
    pub session: &'a str,
    pub person: &'a Person,
}

impl<'a> Ceremony<'a> {
    pub fn new(config: &Config, session: &'a Session) -> Self {
        Self {
            public_url: config.public_url.clone(),
            session: &session.id,
            person: &session.person,
        }
    }

    /// The options for `navigator.credentials.get`.
    pub async fn challenge(
        &self,
        transaction: &mut Transaction,
        purpose: Purpose<'_>,
    ) -> TxResult<Value> {
        let passkeys = self.passkeys(transaction).await?;
        if passkeys.is_empty() {
            return Err(required().into());
        }
        let started = self.relying_party()?.start_passkey_authentication(&passkeys);
        let (options, state) = started.map_err(rejected)?;
        let options = json!(options.public_key);
        store::put_challenge(transaction, self.session, purpose, &(&options["challenge"], state))
            .await?;
        Ok(options)
    }

    /// Checks the answer to [`Self::challenge`], and returns what lets anyone check it again.
    pub async fn verify(
        &self,
        transaction: &mut Transaction,
        purpose: Purpose<'_>,
        assertion: Option<PublicKeyCredential>,
    ) -> TxResult<Value> {
        let assertion = assertion.ok_or_else(required)?;
        let stored = store::take_challenge(transaction, self.session, purpose).await?;
        let (challenge, state): (String, PasskeyAuthentication) =
            stored.ok_or_else(unknown_challenge)?;
        let verified = self.relying_party()?.finish_passkey_authentication(&assertion, &state);
        let verified = verified.map_err(rejected)?;
        check_unframed(&assertion.response.client_data_json)?;
        // WebAuthn, section 7.2, step 6, which the library leaves out. Some browsers send an empty
        // handle in place of none.
        let handle = assertion.response.user_handle.as_deref().unwrap_or_default();
        if !handle.is_empty() && handle != self.user_handle().as_bytes() {
            return Err(rejected("It names another person").into());
        }

        // The passkey may have been removed since the challenge was issued.
        let mut passkeys = self.passkeys(transaction).await?.into_iter();
        let passkey = passkeys.find(|passkey| passkey.cred_id() == verified.cred_id());
        let mut passkey = passkey.ok_or_else(|| rejected(WebauthnError::CredentialNotFound))?;
        passkey.update_credential(&verified);
        store::note_use(transaction, &passkey).await?;
        Ok(json!({
            "challenge": challenge,
            "assertion": {
                "id": id_of(&passkey),
                "authenticatorData": base64url(&assertion.response.authenticator_data),
                "clientDataJSON": base64url(&assertion.response.client_data_json),
                "signature": base64url(&assertion.response.signature),
            },
            "public_key": passkey.get_public_key(),
        }))
    }

    /// The options for `navigator.credentials.create`.
    async fn start_registration(
        &self,
        transaction: &mut Transaction,
        existing: &[Passkey],
    ) -> TxResult<Value> {
        let Person { sub, name, email, .. } = self.person;
        let handle = self.user_handle();
        let account = if email.is_empty() { sub } else { email };
        let name = if name.is_empty() { account } else { name };
        let held = existing.iter().map(|passkey| passkey.cred_id().clone()).collect();
        let started =
            self.relying_party()?.start_passkey_registration(handle, account, name, Some(held));
        let (options, state) = started.map_err(rejected)?;
        let purpose = Purpose::Create { first: existing.is_empty() };
        store::put_challenge(transaction, self.session, purpose, &state).await?;
        Ok(json!(options.public_key))
    }

    /// Checks the answer to [`Self::start_registration`].
    async fn finish_registration(
        &self,
        transaction: &mut Transaction,
        first: bool,
        credential: &RegisterPublicKeyCredential,
    ) -> TxResult<Passkey> {
        let stored = store::take_challenge(transaction, self.session, Purpose::Create { first });
        let state = stored.await?.ok_or_else(unknown_challenge)?;
        let passkey = self.relying_party()?.finish_passkey_registration(credential, &state);
        let passkey = passkey.map_err(rejected)?;
        check_unframed(&credential.response.client_data_json)?;
        Ok(passkey)
    }

    fn user_handle(&self) -> Uuid {
        let digest = Digest::of_bytes(&self.person.sub).0;
        Uuid::from_bytes(std::array::from_fn(|at| digest[at]))
    }

    async fn passkeys(&self, transaction: &mut Transaction) -> sqlx::Result<Vec<Passkey>> {
        store::credentials(transaction, &self.person.sub).await
    }

    /// A browser lets an app's host, being a subdomain, use the page's passkeys. So the origin must
    /// match exactly.
    fn relying_party(&self) -> Result<Webauthn, Refusal> {
        let builder = WebauthnBuilder::new(self.public_url.host(), self.public_url.url());
        let exact = builder.map(|it| it.rp_name("Loggia").allow_subdomains(false));
        exact.and_then(WebauthnBuilder::build).map_err(|_| {
            let message =
                "Passkeys need a host name, and this gateway's public_url has an IP address.";
            Refusal::new(StatusCode::NOT_IMPLEMENTED, "passkeys_unavailable", message)
        })
    }
}

/// The page is never framed. WebAuthn's sections 7.1 and 7.2 check both members, and the library
/// only the first, in a new passkey.
fn check_unframed(client_data: &[u8]) -> Result<(), Refusal> {
    let client: Value = serde_json::from_slice(client_data).map_err(rejected)?;
    if client["crossOrigin"] == true || client.get("topOrigin").is_some() {
        return Err(rejected("It was used in a frame of another site"));
    }
    Ok(())
}

fn id_of(passkey: &Passkey) -> String {
    base64url(passkey.cred_id())
}

fn base64url(bytes: &[u8]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

fn required() -> Refusal {
    let message = "This needs your passkey, and a click is not enough. If you have none, add one.";
    Refusal::forbidden("passkey_required", message)
}

fn unknown_challenge() -> Refusal {
    let message = "The passkey's answer is not for this request, or came too late. Try again.";
    Refusal::forbidden("unknown_challenge", message)
}

fn rejected(cause: impl Display) -> Refusal {
    let message = "The passkey was not accepted. Try again, or use another one.";
    refusal::with_cause(Refusal::forbidden("passkey_rejected", message), cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_from_a_frame_is_refused() {
        for (client_data, is_accepted) in [
            (r#"{"type": "webauthn.get"}"#, true),
            (r#"{"crossOrigin": false}"#, true),
            (r#"{"crossOrigin": true}"#, false),
            (r#"{"topOrigin": "https://other.example"}"#, false),
        ] {
            assert_eq!(
                check_unframed(client_data.as_bytes()).is_ok(),
                is_accepted,
                "{client_data}"
            );
        }
    }
}
