//! A report's lines, each with its findings, its decision and who filled it in.

use std::collections::HashMap;

use loggia_kit::{Caller, Db, Result, format};
use maud::{Markup, html};
use serde_json::json;

use super::{Page, parts, receipts};
use crate::{
    rules::{Line, Rule, State},
    session::CheckedReport,
    store::lines,
};

pub struct LineList<'a> {
    page: &'a Page,
    checked: &'a CheckedReport,
    /// For each line that was refiled, the report that holds the refile.
    refiles: HashMap<String, String>,
}

impl<'a> LineList<'a> {
    pub async fn load(page: &'a Page, db: &mut Db, checked: &'a CheckedReport) -> Result<Self> {
        let refiles = lines::refiles(db, &checked.report.id, &page.who.sub).await?;
        Ok(Self { page, checked, refiles })
    }

    pub fn render(&self, with_controls: bool) -> Markup {
        let CheckedReport { report, findings, signature, .. } = self.checked;
        let overall = findings.about(None).filter(|finding| finding.rule != Rule::NoLines);
        html! {
            @if report.lines.is_empty() {
                p.muted { "No lines yet. A report needs at least one expense." }
            } @else {
                ul.list.lines { @for line in &report.lines { (self.line(line, with_controls)) } }
                footer.total { span { "Total" } span.num { (report.total()) } }
            }
            (parts::findings(overall, signature.is_none()))
        }
    }

    fn line(&self, line: &Line, with_controls: bool) -> Markup {
        let draft = self.checked.signature.is_none();
        let can_refile = self.checked.progress.state_of(line) == State::Rejected
            && !self.refiles.contains_key(&line.id);
        html! {
            li.line id=(line.id) {
                div.line-head {
                    h3 { @if line.merchant.is_empty() { "No merchant" } @else { (line.merchant) } }
                    strong.num { (line.paid()) }
                    p.muted.small {
                        (format::day(line.date)) " · "
                        (format::capitalized(line.category.as_str()))
                        @if let Some(count_text) = line.count_text() { " · " (count_text) }
                        @if let Some(receipt) = &line.receipt {
                            " · " a href=(receipts::url(self.page, &receipt.id)) { (receipt.name) }
                        }
                    }
                    @if let Some(usd) = line.usd.filter(|_| line.currency != "USD") {
                        span.num.muted.small { (usd) }
                    }
                }
                @if !line.description.is_empty() { p { (line.description) } }
                @if !line.itemization.is_empty() {
                    ol.bill {
                        @for item in &line.itemization {
                            li { span { (item.label) } span.num { (format::grouped(item.amount)) } }
                        }
                    }
                }
                (parts::findings(self.checked.findings.about(Some(&line.id)), draft))
                (self.outcome(line))
                (self.refile_links(line))
                div.row.between {
                    (provenance(line))
                    @if with_controls && draft { (self.draft_controls(line)) }
                    @else if with_controls && can_refile { (self.refile_button(line)) }
                }
            }
        }
    }

    fn draft_controls(&self, line: &Line) -> Markup {
        let id = &self.checked.report.id;
        html! {
            div.actions {
                @if line.receipt.is_none() {
                    (receipts::attach_button(self.page, id, line))
                }
                a.button.small href={ (parts::report_url(self.page, id)) "/lines/" (line.id) } {
                    "Edit" span.visually-hidden { " " (line.merchant) }
                }
            }
        }
    }

    fn refile_button(&self, line: &Line) -> Markup {
        let input = json!({ "report_id": self.checked.report.id, "line_id": line.id });
        html! {
            form data-action="copy_rejected_line" data-input=(input)
                data-then=(parts::report_url(self.page, "{report_id}")) {
                button.small { "Copy to a new draft" }
            }
        }
    }

    fn refile_links(&self, line: &Line) -> Markup {
        let link = |id: &str| parts::report_link(self.page, id);
        html! {
            @if let Some(original) = self.checked.originals.get(&line.id) {
                p.small { "A refile of a line that was rejected in " (link(&original.report_id)) }
            }
            @if let Some(refile) = self.refiles.get(&line.id) {
                p.small { "Refiled in " (link(refile)) }
            }
        }
    }

    fn outcome(&self, line: &Line) -> Markup {
        let progress = &self.checked.progress;
        let decision = progress.decisions.get(&line.id);
        let (tone, word) = match progress.state_of(line) {
            State::Draft => return html! {},
            State::Submitted => ("info", "Submitted"),
            State::Flagged => ("warn", "Flagged"),
            State::Approved => ("ok", "Approved"),
            State::Paid => ("ok", "Paid"),
            State::Rejected => ("danger", "Rejected"),
        };
        html! {
            p.finding.(tone) {
                strong { (word) }
                span {
                    @if let Some(payment) = decision.and_then(|decision| decision.payment) {
                        (payment.run_text())
                        @if let Some(at) = payment.paid_at { ", " (format::time(at.as_millisecond())) }
                    } @else if let Some(decision) = decision {
                        span.muted { "by " (decision.decided_by) ". " }
                        @for reason in &decision.reasons { (reason.trim_end_matches('.')) ". " }
                    }
                    @if let Some(who) = progress.waits_for(line) { "Waits for " (who) "." }
                }
            }
            @if let Some(note) = progress.earlier_signing(line)
                .filter(|_| self.checked.findings.about(Some(&line.id)).all(|it| it.rule != Rule::SignedBefore)) {
                p.finding.warn { strong { "Note" } span { (note) } }
            }
        }
    }
}

fn provenance(line: &Line) -> Markup {
    html! {
        p.provenance {
            @for (caller, label) in [(Caller::Agent, "Agent"), (Caller::Person, "By hand")] {
                @let fields: Vec<_> =
                    line.set_by.fields_of(caller).iter().map(ToString::to_string).collect();
                @if !fields.is_empty() {
                    span {
                        span.badge.info[caller == Caller::Agent] { (label) } " " (fields.join(", "))
                    }
                }
            }
        }
    }
}
