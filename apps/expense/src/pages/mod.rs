//! The web app. Its forms run the same actions as an agent's calls; only an upload is posted here.

mod audit;
mod home;
mod line_form;
mod lines;
mod parts;
mod policy;
mod receipt_files;
mod receipts;
mod report;

use axum::{Router, extract::DefaultBodyLimit, routing::get};
use loggia_kit::{Claims, Kit};

use crate::{AUDITOR, EMPLOYEE, Expense};

type Page = loggia_kit::Page<Expense>;

pub fn router() -> Router<Kit<Expense>> {
    let uploads = DefaultBodyLimit::max(receipt_files::MAX_FORM_BYTES);
    Router::new()
        .route("/", get(home::show))
        .route("/reports/{report}", get(report::show))
        .route("/reports/{report}/lines/new", get(line_form::add))
        .route("/reports/{report}/lines/{line}", get(line_form::edit))
        .route("/receipts", get(receipts::list).post(receipt_files::upload).layer(uploads))
        .route("/receipts/{receipt}", get(receipts::show))
        .route("/receipts/{receipt}/file", get(receipt_files::download))
        .route("/lines/{line}/receipt", get(receipts::of_line))
        .route("/policy", get(policy::in_force))
        .route("/policy/{digest}", get(policy::as_signed))
        .route("/signed", get(audit::signed))
        .route("/day-book", get(audit::day_book))
}

pub fn navigation(who: &Claims) -> Vec<(&'static str, &'static str)> {
    let (files, audits) = (who.has_role(EMPLOYEE), who.has_role(AUDITOR));
    let links = [
        (files || audits, "Reports", "/"),
        (files, "Receipts", "/receipts"),
        (files && audits, "Signed reports", "/signed"),
        (audits, "Day book", "/day-book"),
        (true, "Policy", "/policy"),
    ];
    links.into_iter().filter(|link| link.0).map(|(_, label, path)| (label, path)).collect()
}
