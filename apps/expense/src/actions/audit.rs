//! The auditor's tools.

use loggia_kit::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call,
    reports::{Cursor, ReportId},
    view,
};
use crate::store::day_book::{self, Signature};

#[derive(Deserialize, JsonSchema)]
pub struct ReportPage {
    #[serde(flatten)]
    report: ReportId,
    #[serde(flatten)]
    page: Cursor,
}

pub async fn report(call: &mut Call, input: ReportPage) -> Result<Value> {
    let id = input.report.report_id;
    let checked = call.app.readable_report(&mut call.tx, &call.who, &id).await?;
    let (mut result, next) = view::report(call, &checked, input.page.cursor).await?;
    view::link_next_page(call, &mut result, next, "get_report", json!({ "report_id": id }));
    Ok(result)
}

pub async fn day_book(call: &mut Call, Cursor { cursor }: Cursor) -> Result<Value> {
    let mut result = json!({});
    if cursor.is_none() {
        result["verification"] = json!(day_book::verify(&mut call.tx).await?);
    }
    let found = day_book::list(&mut call.tx, cursor.map(i64::from), view::PAGE_ROWS + 1).await?;
    let rows = found.into_iter().map(|(seq, signature)| {
        let Some(Signature { hash, entry, .. }) = signature else {
            return (seq, json!({ "seq": seq, "damage": "This entry is unreadable." }));
        };
        let row = json!({
            "seq": seq,
            "report_id": entry.report_id,
            "employee": entry.employee.name,
            "total_usd": entry.total_usd,
            "signed_at": entry.signed_at,
            "method": entry.method,
            "policy_version": entry.policy.version,
            "report_digest": entry.report_digest,
            "hash": hash,
        });
        (seq, row)
    });
    let next = view::fill_rows(&mut result, "entries", rows.collect());
    view::link_next_page(call, &mut result, next, "get_day_book", json!({}));
    Ok(result)
}
