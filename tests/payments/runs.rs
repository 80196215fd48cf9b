//! From a signed line to its payment, with twins and refiles.

use serde_json::json;

use crate::company::*;

#[tokio::test]
async fn a_run_takes_each_approved_item_once_and_its_file_never_changes() {
    let company = Company::new().await;
    let (report, _) = company.file(taxi("A", 20.0)).await;
    company.triage().await;
    company.file(taxi("Approved later that day", 9.5)).await;
    assert_eq!(company.pay().await, [paid("A", "20.00")]);
    let first = company.download(1).await;

    company.triage().await;
    assert_eq!(company.pay().await, [paid("Approved later that day", "9.50")]);
    company.assert_nothing_to_pay().await;
    assert_eq!(company.download(1).await, first);

    let runs = &company.manager().call("get_payments", json!({})).await.data()["runs"];
    assert_eq!([&runs[0]["total_usd"], &runs[1]["total_usd"]], ["9.50", "20.00"]);
    let line = &company.report(&report).await["lines"][0];
    assert_eq!(line["state"], "paid");
    assert_eq!(line["payment"], json!({ "run": 1, "paid_at": runs[1]["approved_at"] }));
    assert_shows(&company.employee(), &format!("/reports/{report}"), &["in run 1, <time"]).await;
}

#[tokio::test]
async fn a_twin_of_a_paid_item_is_flagged_everywhere_and_the_original_is_left_alone() {
    const WARNING: &str = "already paid in run 1";
    let company = Company::new().await;
    let (chen, tanaka) = (company.employee(), company.manager());
    let hotel = async |photo| {
        let receipt = company.upload(photo).await;
        with(taxi("Harbour Inn", 240.0), json!({ "category": "lodging", "receipt_id": receipt }))
    };
    let (original_report, original) = company.file(hotel("one photo").await).await;
    company.triage().await;
    company.pay().await;

    let twin_report = company.draft([hotel("another photo").await]).await;
    assert!(chen.review("submit_expense_report", json!({})).await.text().contains(WARNING));
    company.sign().await;
    let twin = company.newest_item().await;
    company.assert_nothing_to_pay().await;
    for (tool, input) in [
        ("list_expenses", json!({ "status": "flagged" })),
        ("read_expense", json!({ "id": twin })),
        ("request_approval", json!({ "id": twin })),
    ] {
        assert!(tanaka.call(tool, input).await.text().contains(WARNING), "{tool}");
    }
    for (tool, input) in [
        ("approve_expense", json!({ "id": twin })),
        ("reject_expenses", json!({ "ids": [twin], "reason": "Twice" })),
    ] {
        assert!(tanaka.review(tool, input).await.text().contains(WARNING), "{tool}");
    }
    assert_shows(&tanaka, "/", &[WARNING]).await;
    assert_shows(&tanaka, &format!("/expenses/{twin}"), &[WARNING]).await;
    assert_shows(&chen, &format!("/reports/{twin_report}"), &[WARNING]).await;
    assert!(chen.call("list_expense_reports", json!({})).await.text().contains(WARNING));

    let rejection = json!({ "id": original, "reason": "The older one" });
    let refused = tanaka.by_hand().call("reject_expense", rejection).await.refusal();
    assert!(refused.message.contains(WARNING));
    assert_eq!(company.item(&original).await["status"], "paid");
    assert_eq!(company.report(&original_report).await["status"], "paid");
    let page = chen.get(&format!("/reports/{}", original_report.as_str().unwrap())).await;
    assert!(!page.text().contains("copy_rejected_line"));

    // Two stays can be alike, so a manager who has been told may still pay the second.
    tanaka.approve("approve_expense", json!({ "id": twin })).await.data();
    assert!(tanaka.review("approve_payment_run", json!({})).await.text().contains(WARNING));
    assert_eq!(company.pay().await, [paid("Harbour Inn", "240.00")]);
}

#[tokio::test]
async fn a_twin_that_arrives_before_the_run_learns_of_it() {
    let company = Company::new().await;
    company.file(taxi("A", 20.0)).await;
    company.triage().await;
    let (_, twin) = company.file(taxi("A", 20.0)).await;
    assert_eq!(company.pay().await.len(), 1);
    assert_eq!(company.item(&twin).await["reasons"], json!(["duplicate", "already_paid"]));
}

#[tokio::test]
async fn a_refile_is_no_twin_of_its_original_and_does_not_overrule_the_manager() {
    let company = Company::new().await;
    let (report, original) = company.file(taxi("A", 20.0)).await;
    company.reject(&original).await;
    company.relay_all().await;

    let unchanged = company.refile(&report).await;
    company.sign().await;
    let item = company.newest_item().await;
    company.triage().await;
    assert_eq!(company.item(&item).await["reasons"], json!(["rejected_before"]));
    assert_shows(&company.manager(), &format!("/expenses/{item}"), &["A refile of"]).await;
    company.reject(&item).await;
    company.relay_all().await;

    let corrected = company.refile(&unchanged).await;
    company.edit(&corrected, json!({ "receipt_id": company.upload("receipt").await })).await;
    company.sign().await;
    company.relay_all().await;
    company.triage().await;
    assert_eq!(company.pay().await, [paid("A", "20.00")]);
}

#[tokio::test]
async fn triage_flags_an_amount_only_if_the_employee_was_warned_of_it() {
    let company = Company::new().await;
    let lines = [
        ("meals", 203.29, 4, "approved"),
        ("meals", 80.0, 1, "approved"),
        ("meals", 320.0, 4, "approved"),
        ("transport", 150.0, 1, "approved"),
        ("supplies", 200.0, 1, "approved"),
        ("lodging", 2000.0, 8, "approved"),
        ("lodging", 2000.01, 8, "flagged"),
        ("airfare", 2000.0, 1, "approved"),
        ("airfare", 2000.01, 1, "flagged"),
        ("other", 200.0, 1, "approved"),
        ("other", 200.01, 1, "flagged"),
    ];
    for (category, amount, count, expected) in lines {
        let name = format!("{category} {amount}");
        let details = json!({
            "category": category, "attendees": count, "nights": count, "description": "For work",
            "itemization": [{ "label": "All", "amount": amount }],
            "receipt_id": company.upload(&name).await,
        });
        let (report, item) = company.file(with(taxi(&name, amount), details)).await;
        company.triage().await;
        assert_eq!(company.item(&item).await["status"], expected, "{name}");
        let was_warned = company.report(&report).await.to_string().contains("manager_review");
        assert_eq!(was_warned, expected == "flagged", "{name}");
    }
    let meals = ["80.00 USD", "per attendee"];
    assert_shows(&company.manager(), "/policy", &meals).await;
    assert_shows(&company.employee(), "/policy", &meals).await;
    assert_shows(&company.employee(), "/policy", &["Other over 200.00 USD"]).await;
}

#[tokio::test]
async fn a_manager_follows_a_link_to_the_receipt() {
    let company = Company::new().await;
    let receipt = company.upload("cab.pdf").await;
    let (_, item) = company.file(with(taxi("A", 40.0), json!({ "receipt_id": receipt }))).await;
    let page = company.manager().get(&format!("/expenses/{}", item.as_str().unwrap())).await.text();
    let (_, link) = page.split_once("/apps/expense").expect("a link to the expense app");
    let path = link.split('"').next().unwrap();

    let tanaka = company.expense.person("tanaka", &["manager"]);
    assert_shows(&tanaka, path, &["cab.pdf"]).await;
    assert_shows(&tanaka, &format!("/receipts/{receipt}/file"), &["%PDF"]).await;
    assert_eq!(company.expense.person("patel", &["employee"]).get(path).await.status, 404);
    let unsigned = format!("/receipts/{}", company.upload("private").await.as_str().unwrap());
    assert_eq!(tanaka.get(&unsigned).await.status, 404);
}

#[tokio::test]
async fn a_spreadsheet_reads_no_vendor_as_a_number_and_ids_are_unchanged() {
    let company = Company::new().await;
    let values = ["0042", "1e5", "1/2", "50%", "$5", "(5)", "12:30 PM", "Sept 5", "TRUE"];
    let names = ["7-Eleven", "3M", "A1", "May", "Pier 39"];
    let report = json!({
        "title": "Trip", "project": "HERON",
        "employee": { "sub": "0042", "name": "007" },
        "lines": values.iter().chain(&names).map(|vendor| json!({
            "id": vendor, "date": "2026-03-02", "merchant": vendor, "category": "transport",
            "amount_cents": 500, "has_receipt": false,
        })).collect::<Vec<_>>(),
    });
    company.approvals.deliver("expense", REPORTS.1, report).await;
    company.triage().await;

    let vendors: Vec<_> = company.pay().await.into_iter().map(|row| row.vendor).collect();
    assert_eq!(vendors[..values.len()], values.map(|value| format!("'{value}")));
    assert_eq!(vendors[values.len()..], names);
    let file = company.download(1).await.unwrap();
    let row = csv::Reader::from_reader(file.as_bytes()).into_records().next().unwrap().unwrap();
    assert_eq!([&row[1], &row[2], &row[5], &row[6]], ["0042", "'007", "2026-03-02", "5.00"]);
}
