//! Services: who a bearer token stands for. Their sessions come from the config, and are not stored.

use std::{collections::HashMap, sync::Arc};

use http::{HeaderMap, StatusCode, header::AUTHORIZATION};
use loggia_protocol::{Digest, Refusal};

use super::{Person, Session};
use crate::config::{Config, Service, ServiceAccess, is_service_id};

/// The services of one config, by the digests of their tokens. So the time that a lookup takes says
/// nothing of how much of a token was right.
pub struct Services(HashMap<Digest, (Service, Arc<Session>)>);

impl Services {
    /// A service whose settings are the same as in `previous` keeps its session.
    pub fn new(config: &Config, previous: Option<&Self>) -> Self {
        let services = config.signin.services.iter().map(|service| {
            let unchanged = previous.and_then(|previous| previous.session_of(service));
            let session = unchanged.cloned().unwrap_or_else(|| new_session(service));
            (service.token, (service.clone(), session))
        });
        Self(services.collect())
    }

    /// The service whose token a request bears, if any. A token for the other access is refused, so
    /// that it goes no further.
    pub fn authenticate(
        &self,
        headers: &HeaderMap,
        wanted: ServiceAccess,
    ) -> Result<Option<Arc<Session>>, Refusal> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let found = bearer_tokens(headers).find_map(|token| self.0.get(&Digest::of_bytes(token)));
        let Some((service, session)) = found else { return Ok(None) };
        if service.access == wanted {
            return Ok(Some(session.clone()));
        }
        let opens = match service.access {
            ServiceAccess::Tools => "/mcp, and not the apps' own paths",
            ServiceAccess::Apps => "the apps' own paths, and not /mcp",
        };
        let message = format!("This service's `access` opens {opens}.");
        Err(Refusal::new(StatusCode::UNAUTHORIZED, "wrong_access", message))
    }

    /// Ends the sessions, and so the streams, of those that were removed or changed.
    pub fn end_those_not_in(&self, successor: &Self) {
        for (service, session) in self.0.values() {
            if successor.session_of(service).is_none() {
                session.invalidate();
            }
        }
    }

    fn session_of(&self, service: &Service) -> Option<&Arc<Session>> {
        self.0.get(&service.token).filter(|(ours, _)| ours == service).map(|(_, session)| session)
    }
}

impl Session {
    pub fn is_service(&self) -> bool {
        is_service_id(&self.id)
    }
}

fn new_session(service: &Service) -> Arc<Session> {
    let sub = service.sub();
    let (name, roles) = (service.id.clone(), service.roles.clone());
    let person = Person { sub: sub.clone(), name, roles, ..Person::default() };
    Session::new(sub, person, false).into()
}

pub fn bearer_tokens(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    headers.get_all(AUTHORIZATION).into_iter().filter_map(|value| {
        let (scheme, token) = value.as_bytes().split_at_checked("Bearer ".len())?;
        scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
    })
}
