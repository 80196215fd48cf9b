//! The checks on the provider's two kinds of token. Neither passes as the other.

use std::collections::BTreeSet;

use jsonwebtoken::{
    AlgorithmFamily, DecodingKey, Validation, decode, decode_header,
    errors::ErrorKind,
    jwk::{Jwk, PublicKeyUse},
};
use serde_json::{Value, json};

use super::{ProviderError, claims::Claims, provider::Provider, short_line};

/// How far the provider's clock may be from the gateway's, in seconds.
pub const CLOCK_SKEW_SECONDS: i64 = 60;
/// A logout token older than this is refused, so its id need not be remembered for much longer.
pub const MAX_LOGOUT_AGE_SECONDS: i64 = 600;
const LOGOUT_EVENT: &str = "http://schemas.openid.net/event/backchannel-logout";

pub struct IdToken {
    pub subject: String,
    pub audiences: BTreeSet<String>,
    pub claims: Claims,
}

pub struct LogoutToken {
    pub id: String,
    pub subject: Option<String>,
    pub sid: Option<String>,
}

impl Provider {
    /// OpenID Connect Core, section 3.1.3.7. The nonce is left to the caller, who knows it.
    pub async fn id_token(&self, token: &str) -> Result<IdToken, ProviderError> {
        let claims = self.verify(token, "jwt", &["aud", "exp"]).await?;
        if claims.contains_key("events") {
            return Err(ProviderError::untrusted("the token reports an event, and is no ID token"));
        }
        let subject = text(&claims, "sub").filter(|subject| subject.len() <= 255);
        let subject =
            subject.ok_or_else(|| ProviderError::untrusted("the token has no usable `sub`"))?;
        Ok(IdToken { subject, audiences: audiences(&claims), claims })
    }

    /// OpenID Connect Back-Channel Logout, section 2.6. The first edition had no `exp` and no
    /// `typ`, so they are checked where they are present.
    pub async fn logout_token(&self, token: &str) -> Result<LogoutToken, ProviderError> {
        let claims = self.verify(token, "logout+jwt", &["aud"]).await?;
        let (subject, sid) = (text(&claims, "sub"), text(&claims, "sid"));
        let problem = if !claims.get("events").is_some_and(|it| it[LOGOUT_EVENT].is_object()) {
            "the token has no logout event"
        } else if claims.contains_key("nonce") {
            "a logout token has no `nonce`"
        } else if time(&claims, "iat") < Some(now() - MAX_LOGOUT_AGE_SECONDS) {
            "the token is more than ten minutes old"
        } else if subject.is_none() && sid.is_none() {
            "the token has neither `sub` nor `sid`"
        } else if let Some(id) = text(&claims, "jti") {
            return Ok(LogoutToken { id, subject, sid });
        } else {
            "the token has no `jti`"
        };
        Err(ProviderError::untrusted(problem))
    }

    async fn verify(
        &self,
        token: &str,
        kind: &str,
        required: &[&str],
    ) -> Result<Claims, ProviderError> {
        let metadata = self.metadata().await?;
        let header =
            decode_header(token).map_err(|_| ProviderError::untrusted("it is no signed JWT"))?;
        let stated = header.typ.as_deref().unwrap_or("jwt").to_ascii_lowercase();
        if ![kind, "jwt"].contains(&stated.trim_start_matches("application/")) {
            return Err(ProviderError::untrusted(
                "the token's `typ` is that of another kind of token",
            ));
        }
        let algorithm = json!(header.alg);
        let announced = &metadata.id_token_signing_alg_values_supported;
        if header.alg.family() == AlgorithmFamily::Hmac
            || !(algorithm == "RS256" || announced.iter().any(|it| algorithm == *it))
        {
            return Err(ProviderError::Untrusted(format!(
                "the algorithm {algorithm} is not accepted"
            )));
        }

        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(required);
        (validation.leeway, validation.validate_nbf) = (CLOCK_SKEW_SECONDS.unsigned_abs(), true);
        validation.set_audience(&[&self.settings.client_id]);
        // `None` unless this key made the signature. Keys need no `kid`, and one may be used again.
        let read_with = |key: &Jwk| {
            let is_meant = (header.kid.is_none() || key.common.key_id == header.kid)
                && key.common.key_algorithm.is_none_or(|only| algorithm == json!(only))
                && matches!(key.common.public_key_use, None | Some(PublicKeyUse::Signature));
            let key = DecodingKey::from_jwk(key).ok().filter(|_| is_meant)?;
            match decode::<Claims>(token, &key, &validation) {
                Ok(token) => Some(Ok(token.claims)),
                Err(cause) => claim_problem(cause.kind()).map(Err),
            }
        };
        let keys = self.keys(|key| read_with(key).is_some()).await?;
        let read = keys.iter().find_map(read_with);
        let claims = read.unwrap_or(Err("no key of the provider's signed the token".into()));
        let claims = claims.map_err(ProviderError::Untrusted)?;

        // The library would also take a list that has the issuer in it.
        if claims.get("iss").is_none_or(|issuer| *issuer != metadata.issuer) {
            return Err(ProviderError::untrusted(
                "the token's `iss` is missing, or another provider",
            ));
        }
        self.check_parties(&claims)?;
        if time(&claims, "iat").is_none_or(|issued| issued > now() + CLOCK_SKEW_SECONDS) {
            return Err(ProviderError::untrusted(
                "the token's `iat` is missing or ahead; check the clocks",
            ));
        }
        Ok(claims)
    }

    /// The library has found this client among the audiences, and ignores the others.
    fn check_parties(&self, claims: &Claims) -> Result<(), ProviderError> {
        let (client, trusted) = (&self.settings.client_id, &self.settings.trusted_audiences);
        if let Some(other) =
            audiences(claims).iter().find(|it| *it != client && !trusted.contains(it))
        {
            let other = short_line(other);
            let why =
                format!("the token's `aud` also has {other}, and `trusted_audiences` does not");
            return Err(ProviderError::Untrusted(why));
        }
        if claims.get("azp").is_some_and(|party| party != client) {
            return Err(ProviderError::untrusted("the token's `azp` is not this client"));
        }
        Ok(())
    }
}

/// What is wrong with a token whose signature is good.
fn claim_problem(kind: &ErrorKind) -> Option<String> {
    Some(match kind {
        ErrorKind::InvalidAudience => "the token's `aud` is another client".into(),
        ErrorKind::ExpiredSignature => "the token's `exp` has passed; check the clocks".into(),
        ErrorKind::ImmatureSignature => "the token's `nbf` is ahead; check the clocks".into(),
        ErrorKind::MissingRequiredClaim(name) | ErrorKind::InvalidClaimFormat(name) => {
            format!("the token has no usable `{name}`")
        }
        _ => return None,
    })
}

fn audiences(claims: &Claims) -> BTreeSet<String> {
    let all = claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
    all.iter().filter_map(Value::as_str).map(Into::into).collect()
}

pub fn text(claims: &Claims, name: &str) -> Option<String> {
    claims.get(name)?.as_str().filter(|text| !text.is_empty()).map(Into::into)
}

/// Unix seconds.
pub fn time(claims: &Claims, name: &str) -> Option<i64> {
    claims.get(name).and_then(Value::as_f64).map(|seconds| i64::from(seconds as u32))
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
