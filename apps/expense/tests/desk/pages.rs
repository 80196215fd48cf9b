use super::*;

#[tokio::test]
async fn home_shows_the_open_report_with_its_findings() {
    let (_app, chen) = start().await;
    assert!(chen.get("/").await.text().contains("No reports yet"));
    create(&chen).await;
    add(&chen, taxi(200.0)).await;
    let home = chen.get("/").await.text();
    for shown in ["Site visit", "City Cab Co.", "200.00 USD", "Claim at most 150.00 USD"] {
        assert!(home.contains(shown), "{shown}");
    }
}

#[tokio::test]
async fn markup_stays_text_on_every_page() {
    let (app, mut chen) = start().await;
    let markup = "<i>x</i>";
    chen.claims.name = markup.into();
    let heading = json!({ "title": markup, "project": "HERON" });
    let report = text(&chen.call("create_expense_report", heading).await.data()["report_id"]);
    let items = json!([{ "label": markup, "amount": 9 }]);
    let texts = json!({ "merchant": markup, "description": markup, "itemization": items });
    let line = add(&chen, with(taxi(9.0), texts)).await;
    let uploaded: Value = chen.upload("/receipts", "file", markup, &png("")).await.json();
    let receipt = text(&uploaded["data"]["receipt_id"]);
    link(&chen, &line, &receipt).await;

    let check = async |who: &Person, path: &str| {
        let page = who.get(path).await.text();
        assert!(page.contains("&lt;i&gt;") && !page.contains("<i>"), "{path}: {page}");
    };
    let report = format!("/reports/{report}");
    let forms = [format!("{report}/lines/new"), format!("{report}/lines/{line}")];
    for path in ["/", &report, &forms[0], &forms[1], "/receipts", &format!("/receipts/{receipt}")] {
        check(&chen, path).await;
    }
    chen.approve(SUBMIT, json!({})).await.data();
    decide(&app, &line, "rejected").await;
    for path in ["/", &report, "/day-book"] {
        check(&app.person("ruiz", &["auditor"]), path).await;
    }
}

#[tokio::test]
async fn the_auditors_pages_refuse_an_employee() {
    let (_app, chen) = start().await;
    for path in ["/signed", "/day-book"] {
        assert_eq!(chen.get(path).await.status, 403);
    }
}
