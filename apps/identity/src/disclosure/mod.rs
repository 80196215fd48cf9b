//! Disclosure: the agent maps claims to a form by their descriptions, the person approves, and the
//! values go from the vault to the recipient by relay.

pub mod application;
pub mod approval;
pub mod form;
pub mod inspection;
pub mod planning;
pub mod validation;
pub mod vault;

use loggia_kit::{Claims, Refusal};

use self::application::{Application, Scope};
use crate::{Desk, Identity};

pub const APPROVE_DISCLOSURES: &str = "approve_disclosures";
pub const APPROVED_EVENT: &str = "identity.disclosure.approved";

/// A person sends each form once.
pub fn not_yet_sent(desk: &Desk, form_id: &str) -> Result<(), Refusal> {
    match approved(desk) {
        Ok(sent) if sent.form.as_ref().is_none_or(|form| form == form_id) => {
            Err(Refusal::conflict(
                "already_approved",
                "The application has been sent, and there can be no second one.",
            ))
        }
        _ => Ok(()),
    }
}

pub fn approved(desk: &Desk) -> Result<&application::Approved, Refusal> {
    let message = "There is a receipt once the person approves the application on its page.";
    application(desk)?.approved.as_ref().ok_or_else(|| Refusal::conflict("not_approved", message))
}

pub fn application(desk: &Desk) -> Result<&Application, Refusal> {
    desk.application.as_ref().ok_or_else(no_application)
}

fn application_mut(desk: &mut Desk) -> Result<&mut Application, Refusal> {
    desk.application.as_mut().ok_or_else(no_application)
}

fn no_application() -> Refusal {
    let message = "There is no application. Ask the person to press \"Start an application\", at \
                   /scholarship in this app.";
    Refusal::conflict("no_application", message)
}

pub fn scope<'a>(app: &'a Identity, who: &'a Claims, now_ms: i64) -> Scope<'a> {
    Scope { form: &app.form, claims: &app.claims, session: &who.sid, now_ms }
}
