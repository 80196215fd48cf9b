//! The one error type of handlers: a refusal to pass on, or a fault to log.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use loggia_protocol::{Answer, Outcome, Refusal, random_id};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `?` makes one from a [`Refusal`] or from any other error.
#[derive(Debug)]
pub enum Error {
    /// The caller reads this.
    Refused(Refusal),
    /// The log gets this, and the caller only an id to find it by.
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        error.into().downcast().map_or_else(Self::Failed, Self::Refused)
    }
}

impl Error {
    /// For code outside a request, such as seeding.
    pub fn into_anyhow(self) -> anyhow::Error {
        match self {
            Self::Refused(refusal) => refusal.into(),
            Self::Failed(cause) => cause,
        }
    }

    pub(crate) fn into_refusal(self) -> Refusal {
        match self {
            Self::Refused(refusal) => refusal,
            Self::Failed(cause) => {
                let id = &random_id()[..8];
                tracing::error!(id, "{cause:#}");
                let message = format!(
                    "The app failed. If it does so again, tell its team: its log has the cause \
                     under the id {id}."
                );
                Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "app_failed", message)
            }
        }
    }
}

/// The protocol's JSON. The refusal is also an extension, from which pages render their errors.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let refusal = self.into_refusal();
        let answer = Answer::from(Outcome::from(refusal.clone()));
        (refusal.status, axum::Extension(refusal), Json(answer)).into_response()
    }
}
