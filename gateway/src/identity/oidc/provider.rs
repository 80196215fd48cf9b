//! Every request that the gateway sends to the provider.

use std::{sync::Arc, time::Duration};

use futures_util::TryFutureExt;
use jsonwebtoken::jwk::Jwk;
use loggia_protocol::Fetched;
use oauth2::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, EndpointNotSet, EndpointSet,
    PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, StandardRevocableToken,
    StandardTokenResponse, TokenResponse, TokenUrl,
    basic::{
        BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse,
        BasicTokenType,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::{
    ProviderError,
    claims::Claims,
    http::{Http, is_loopback},
    seal::Seal,
    short_line,
};
use crate::config::OidcSignIn;

const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(1);

pub struct Provider {
    pub settings: OidcSignIn,
    pub attempts: Seal,
    pub tokens: Seal,
    pub(super) http: Http,
    metadata: Fetched<Metadata, ProviderError>,
    keys: Fetched<Vec<Jwk>, ProviderError>,
}

/// The discovery document.
#[derive(Deserialize)]
pub struct Metadata {
    /// Exactly as tokens spell it.
    pub issuer: String,
    pub authorization_endpoint: Url,
    token_endpoint: Url,
    pub jwks_uri: Url,
    userinfo_endpoint: Option<Url>,
    pub end_session_endpoint: Option<Url>,
    #[serde(default)]
    pub scopes_supported: Vec<String>,
    #[serde(default)]
    pub claims_supported: Vec<String>,
    #[serde(default)]
    pub id_token_signing_alg_values_supported: Vec<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
    #[serde(default)]
    pub authorization_response_iss_parameter_supported: bool,
}

pub type Issued = StandardTokenResponse<IdTokenField, BasicTokenType>;

#[derive(Debug, Serialize, Deserialize)]
pub struct IdTokenField {
    pub id_token: Option<String>,
}

impl oauth2::ExtraTokenFields for IdTokenField {}

type TokenClient = oauth2::Client<
    BasicErrorResponse,
    Issued,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointSet,
>;

impl Provider {
    /// Sends nothing, so a gateway starts while its provider is down.
    pub fn new(settings: OidcSignIn) -> Self {
        Self {
            attempts: Seal::new(&settings.client_secret, "attempts"),
            tokens: Seal::new(&settings.client_secret, "tokens"),
            http: Http::new(&settings),
            metadata: Fetched::new(MIN_FETCH_INTERVAL),
            keys: Fetched::new(MIN_FETCH_INTERVAL),
            settings,
        }
    }

    pub async fn metadata(&self) -> Result<Arc<Metadata>, ProviderError> {
        let discover = async {
            let url = format!("{}/.well-known/openid-configuration", self.settings.issuer);
            let metadata: Metadata = self.http.get("discovery document", &url, None).await?;
            metadata.check(&self.settings.issuer).map(|()| metadata)
        };
        self.metadata.get(|_| true, discover.inspect_err(|error| tracing::warn!("{error}"))).await
    }

    /// The provider's keys, fetched again unless one of them `fits`.
    pub async fn keys(&self, fits: impl Fn(&Jwk) -> bool) -> Result<Arc<Vec<Jwk>>, ProviderError> {
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let metadata = self.metadata().await?;
        let fetch = async {
            let set: KeySet = self.http.get("key set", metadata.jwks_uri.as_str(), None).await?;
            // A key of an unknown kind must not hide the others.
            Ok(set.keys.into_iter().filter_map(|key| serde_json::from_value(key).ok()).collect())
        };
        let fetch = fetch.inspect_err(|error| tracing::warn!("{error}"));
        self.keys.get(|keys| keys.iter().any(&fits), fetch).await
    }

    pub async fn redeem(
        &self,
        code: &str,
        pkce_verifier: String,
        callback: Url,
    ) -> Result<Issued, ProviderError> {
        let client = self.token_client().await?.set_redirect_uri(RedirectUrl::from_url(callback));
        let request = client.exchange_code(AuthorizationCode::new(code.into()));
        let request = request.set_pkce_verifier(PkceCodeVerifier::new(pkce_verifier));
        request.request_async(&self.http).await.map_err(token_error)
    }

    pub async fn refresh(&self, token: &str) -> Result<Issued, ProviderError> {
        let (client, token) = (self.token_client().await?, RefreshToken::new(token.into()));
        let request = client.exchange_refresh_token(&token);
        request.request_async(&self.http).await.map_err(token_error)
    }

    /// `None` if the provider has no UserInfo, or the config leaves it out.
    pub async fn user_info(&self, issued: &Issued) -> Result<Option<Claims>, ProviderError> {
        match &self.metadata().await?.userinfo_endpoint {
            Some(url) if self.settings.userinfo => {
                // RFC 6749, section 7.1.
                if *issued.token_type() != BasicTokenType::Bearer {
                    let problem = "its access token is no bearer token; set `userinfo = false`";
                    return Err(ProviderError::Unavailable(problem.into()));
                }
                let token = issued.access_token().secret();
                self.http.get("UserInfo", url.as_str(), Some(token)).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    async fn token_client(&self) -> Result<TokenClient, ProviderError> {
        let metadata = self.metadata().await?;
        let takes = |way| metadata.token_endpoint_auth_methods_supported.iter().any(|it| it == way);
        let in_body = takes("client_secret_post") && !takes("client_secret_basic");
        Ok(oauth2::Client::new(ClientId::new(self.settings.client_id.clone()))
            .set_client_secret(ClientSecret::new(self.settings.client_secret.clone()))
            .set_auth_type(if in_body { AuthType::RequestBody } else { AuthType::BasicAuth })
            .set_token_uri(TokenUrl::from_url(metadata.token_endpoint.clone())))
    }
}

impl Metadata {
    pub fn has_scope(&self, scope: &str) -> bool {
        self.scopes_supported.iter().any(|it| it == scope)
    }

    /// The scopes that a sign-in asks for.
    pub fn scopes<'a>(&self, settings: &'a OidcSignIn) -> Vec<&'a str> {
        let mut scopes = vec!["openid"];
        match &settings.scopes {
            Some(named) => {
                scopes.extend(named.iter().map(String::as_str).filter(|it| *it != "openid"))
            }
            None => {
                scopes.extend(["profile", "email"]);
                let wanted = settings.reads_groups().then_some("groups").into_iter();
                scopes.extend(wanted.chain(["offline_access"]).filter(|it| self.has_scope(it)));
            }
        }
        scopes
    }

    pub fn how_to_get_refresh_tokens(&self, settings: &OidcSignIn) -> &'static str {
        let asks_consent =
            |(name, words): &(String, String)| name == "prompt" && words.contains("consent");
        if self.has_scope("offline_access") && !self.scopes(settings).contains(&"offline_access") {
            "add `offline_access` to `scopes`"
        } else if settings.parameters.iter().any(asks_consent) {
            "let the client use refresh tokens at the provider"
        } else {
            "let the client use refresh tokens at the provider. Google and some others also need \
             `parameters = { prompt = \"consent\" }`"
        }
    }

    /// Discovery, section 4.3: the issuer is, letter for letter, the one that was asked.
    fn check(&self, configured: &str) -> Result<(), ProviderError> {
        if OidcSignIn::discovery_prefix(&self.issuer) != configured {
            let named = short_line(&self.issuer);
            let problem = format!("it calls itself {named}, and `issuer` is {configured}");
            return Err(ProviderError::Unavailable(problem));
        }
        let required = [&self.authorization_endpoint, &self.token_endpoint, &self.jwks_uri];
        let optional = self.userinfo_endpoint.iter().chain(&self.end_session_endpoint);
        let may_be_plain = |url| configured.starts_with("http:") && is_loopback(url);
        let mut endpoints = required.into_iter().chain(optional);
        match endpoints.find(|url| url.scheme() != "https" && !may_be_plain(url)) {
            Some(url) => {
                Err(ProviderError::Unavailable(format!("its endpoint {url} is not https")))
            }
            None => Ok(()),
        }
    }
}

/// Keeps the error's code alone, since a description or a body may quote the request.
fn token_error(error: RequestTokenError<ProviderError, BasicErrorResponse>) -> ProviderError {
    match error {
        RequestTokenError::Request(error) => error,
        RequestTokenError::ServerResponse(answer) => match answer.error().as_ref() {
            "invalid_client" | "unauthorized_client" => ProviderError::Unavailable(
                "it does not accept the gateway; check `client_id`, `client_secret`, and that the \
                 client may use codes and refresh tokens"
                    .into(),
            ),
            code @ ("server_error" | "temporarily_unavailable") => {
                ProviderError::Unavailable(code.into())
            }
            code => ProviderError::Refused(short_line(code)),
        },
        _ => ProviderError::Unavailable("its token endpoint's answer is not OAuth's JSON".into()),
    }
}
