//! What is kept of each request, whatever became of it: a count, and sometimes a log line.

use std::{net::IpAddr, sync::Arc, time::Instant};

use http::{Method, Request, StatusCode, Uri};
use loggia_protocol::Refusal;

use super::Peer;
use crate::{
    base::{fetch_dest::FetchDest, tool_name::ToolName, trace::Trace},
    identity::session::Session,
    server::{Gateway, gateway::Snapshot},
};

pub struct RequestLog<'a> {
    pub trace: Trace,
    pub dest: FetchDest,
    /// Set once the request is known to be for an app.
    pub app: Option<&'a str>,
    /// Set only for the access log.
    pub session: Option<Arc<Session>>,
    pub snapshot: &'a Snapshot,
    pub method: Method,
    /// As the client asked for it.
    pub uri: Uri,
    is_call: bool,
    /// What became of a call, where the response's status does not say.
    pub call_status: Option<StatusCode>,
    client: IpAddr,
    began: Instant,
}

impl<'a> RequestLog<'a> {
    pub fn begin<B>(request: &Request<B>, peer: &Peer, snapshot: &'a Snapshot) -> Self {
        Self {
            trace: Trace::begin(request.headers()),
            dest: FetchDest::of(request.headers()),
            app: None,
            session: None,
            is_call: false,
            call_status: None,
            snapshot,
            client: peer.client(request.headers(), &snapshot.config),
            method: request.method().clone(),
            uri: request.uri().clone(),
            began: Instant::now(),
        }
    }

    /// Counts the request as a call, of the app whose prefix the tool has.
    pub fn note_call(&mut self, tool: &str) {
        self.app = self.snapshot.registry.app(ToolName::from(tool).app()).map(|app| app.id());
        self.is_call = true;
    }

    /// A refusal that is shown to a person, or that is not the caller's fault, is logged even
    /// without the access log, so that its id can be looked up.
    pub fn finish(&self, gateway: &Gateway, status: StatusCode, refusal: Option<&Refusal>) {
        let took = self.began.elapsed();
        let traffic = self.app.map_or(&gateway.traffic, |app| &self.snapshot.traffic[app]);
        traffic.count_request(status, took);
        if self.is_call {
            traffic.calls.count(self.call_status.unwrap_or(status));
        }
        let is_notable =
            refusal.is_some() && (self.dest.is_navigation() || status.is_server_error());
        if !is_notable && !self.snapshot.config.log.access {
            return;
        }
        tracing::info!(
            target: "loggia::access",
            id = self.trace.request_id(),
            trace = self.trace.trace_id(),
            client = %self.client,
            sub = self.session.as_ref().map(|session| session.person.sub.as_str()),
            app = self.app,
            method = %self.method,
            // A query can hold a ticket, a code or a person's text.
            path = self.uri.path(),
            status = status.as_u16(),
            code = refusal.map(|refusal| &*refusal.code),
            ms = took.as_micros() as f64 / 1000.0,
            "request"
        );
    }
}
