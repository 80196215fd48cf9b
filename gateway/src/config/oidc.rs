//! `[signin.oidc]`.

use std::{fmt, time::Duration};

use rustls::pki_types::CertificateDer;
use url::Url;

use super::{PublicUrl, Value, tls};

/// What the gateway itself puts in a request to sign in.
const OWN_PARAMETERS: &str = "client_id client_secret code_challenge code_challenge_method max_age \
                              nonce redirect_uri response_mode response_type scope state";
const GOOGLE: &str = "https://accounts.google.com";

#[derive(Clone, PartialEq)]
pub struct OidcSignIn {
    /// Its [`OidcSignIn::discovery_prefix`].
    pub issuer: String,
    pub client_id: String,
    pub client_secret: String,
    /// Who else a token may be for.
    pub trusted_audiences: Vec<String>,
    /// What people call the provider.
    pub name: String,
    /// Unless empty, the only authorities that are trusted for the provider.
    pub ca: Vec<CertificateDer<'static>>,
    /// `None` leaves the choice to discovery.
    pub scopes: Option<Vec<String>>,
    pub parameters: Vec<(String, String)>,
    pub userinfo: bool,
    pub sign_out: bool,
    /// Whether the provider can make a person prove again who they are.
    pub forced_sign_in: bool,
    pub trust_unverified_email: bool,
    /// Whether a sign-in voids the refresh tokens of the person's other sessions.
    pub one_refresh_token: bool,
    pub roles_claims: Vec<String>,
    /// Each role, with the values that grant it.
    pub roles: Vec<(String, Vec<String>)>,
    pub refresh: Duration,
    /// How long a session outlasts a refresh that cannot be made.
    pub grace: Duration,
}

impl OidcSignIn {
    pub fn reads_groups(&self) -> bool {
        self.roles_claims.iter().any(|claim| claim == "groups")
    }

    /// What `/.well-known/openid-configuration` is appended to: an issuer without its final slash.
    pub fn discovery_prefix(issuer: &str) -> &str {
        issuer.strip_suffix('/').unwrap_or(issuer)
    }
}

impl fmt::Debug for OidcSignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OidcSignIn").field("issuer", &self.issuer).finish_non_exhaustive()
    }
}

pub fn read(value: &Value) -> Option<OidcSignIn> {
    let table = value.table()?;
    let issuer = table.required("issuer", r#""https://login.example.com""#, issuer);
    let client_id = table.required("client_id", r#""loggia""#, Value::line);
    let client_secret =
        table.required("client_secret", r#"{ file = "client-secret" }"#, Value::secret);
    let roles = table.required("roles", r#"{ employee = ["Everyone"] }"#, roles);
    let roles_claims = table.or("roles_claim", "'groups'", |value| value.one_or_some(Value::line));
    let name = table.or("name", "'your company account'", Value::line);
    let ca = table.optional("ca", tls::authorities);
    let scopes = table.optional("scopes", |value| value.some(scope));
    let parameters = table.or("parameters", "{}", |value| value.map(parameter));
    let trusted_audiences = table.or("trusted_audiences", "[]", |value| value.list(Value::line));
    let userinfo = table.or("userinfo", "true", Value::flag);
    let sign_out = table.or("sign_out", "true", Value::flag);
    let forced_sign_in = table.optional("forced_sign_in", Value::flag);
    let trust_unverified_email = table.or("trust_unverified_email", "false", Value::flag);
    let one_refresh_token = table.or("one_refresh_token", "false", Value::flag);
    let refresh = table.or("refresh", "'5m'", Value::duration);
    let grace = table.or("grace", "'1h'", Value::duration);
    let (issuer, mut parameters) = (issuer?, Vec::from_iter(parameters?));
    if issuer == GOOGLE && !parameters.iter().any(|(name, _)| name == "prompt") {
        // Otherwise only a person's very first sign-in brings a refresh token.
        parameters.push(("prompt".into(), "consent".into()));
    }
    Some(OidcSignIn {
        forced_sign_in: forced_sign_in.unwrap_or(issuer != GOOGLE),
        issuer,
        client_id: client_id?,
        client_secret: client_secret?,
        trusted_audiences: trusted_audiences?,
        name: name?,
        ca: ca.unwrap_or_default(),
        scopes,
        parameters,
        userinfo: userinfo?,
        sign_out: sign_out?,
        trust_unverified_email: trust_unverified_email?,
        roles_claims: roles_claims?,
        roles: roles?,
        one_refresh_token: one_refresh_token?,
        refresh: refresh?,
        grace: grace?,
    })
}

fn issuer(value: &Value) -> Option<String> {
    value.parse("copy `issuer` from the provider's discovery document", |text| {
        let url = Url::parse(text).map_err(|_| "it is not a URL")?;
        let issuer = OidcSignIn::discovery_prefix(text.trim());
        let origin = url.origin().ascii_serialization();
        if origin.parse::<PublicUrl>().is_err() {
            Err("a provider off loopback is reached over https")
        } else if url.as_str() != origin + url.path() {
            Err("an issuer has no user, query or fragment")
        } else if issuer.ends_with("/.well-known/openid-configuration") {
            Err("this is the discovery document's own address")
        } else {
            Ok(issuer.into())
        }
    })
}

fn roles(value: &Value) -> Option<Vec<(String, Vec<String>)>> {
    let roles = value.map(|role, values| {
        if role.is_empty() || role.trim() != role || role.contains(|c| c == ',' || c < ' ') {
            return values.refuse("this cannot be a role", "use no comma and no outer space");
        }
        Some((role.to_owned(), values.one_or_some(Value::line)?))
    })?;
    match roles.len() {
        0 => value.refuse("nobody would have a role", r#"add one like employee = ["Everyone"]"#),
        _ => Some(roles.collect()),
    }
}

fn scope(value: &Value) -> Option<String> {
    value.parse(r#"quote each scope on its own, like ["openid", "email"]"#, |text| {
        let is_word = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        is_word.then(|| text.into()).ok_or(format!("{text:?} is not one scope"))
    })
}

fn parameter(name: &str, value: &Value) -> Option<(String, String)> {
    if OWN_PARAMETERS.split(' ').any(|own| own == name) {
        return value.refuse("the gateway sets this parameter itself", "remove it");
    }
    Some((name.into(), value.line()?))
}
