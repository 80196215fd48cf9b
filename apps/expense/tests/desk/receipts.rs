use loggia_kit::Digest;

use super::*;

#[tokio::test]
async fn a_receipt_is_judged_by_its_content_and_size() {
    let (app, chen) = start().await;
    let limit = 10 << 20;
    let pdf = |size: usize| [b"%PDF-1.7\n".to_vec(), vec![b' '; size - 9]].concat();
    for (bytes, status) in [
        (pdf(limit), 200),
        (pdf(limit + 1), 413),
        (pdf(limit * 2), 413),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>".to_vec(), 415),
        (b"<html></html>".to_vec(), 415),
        (Vec::new(), 415),
    ] {
        assert_eq!(chen.upload("/receipts", "file", "scan.png", &bytes).await.status, status);
    }
    let ruiz = app.person("ruiz", &["auditor"]);
    assert_eq!(ruiz.upload("/receipts", "file", "scan.png", &png("")).await.status, 403);
}

#[tokio::test]
async fn a_receipt_is_served_inert_to_its_owner_and_once_signed_to_auditors() {
    let (app, chen) = start().await;
    let receipt = upload(&chen, "ride").await;
    let path = format!("/receipts/{receipt}/file");
    let served = chen.get(&path).await;
    assert_eq!(served.body, png("ride"));
    assert_eq!(served.headers["content-type"], "image/png");
    assert_eq!(served.headers["x-content-type-options"], "nosniff");
    assert_eq!(served.headers["content-security-policy"], "default-src 'none'; sandbox");
    let hash = Digest::of_bytes(png("ride")).to_string();
    assert!(chen.get(&format!("/receipts/{receipt}")).await.text().contains(&hash));

    let ruiz = app.person("ruiz", &["auditor"]);
    create(&chen).await;
    link(&chen, &add(&chen, taxi(30.0)).await, &receipt).await;
    for path in [&path, &format!("/receipts/{receipt}")] {
        assert_eq!(ruiz.get(path).await.status, 404, "a draft's receipt is private");
    }
    chen.approve("submit_expense_report", json!({})).await.data();
    assert_eq!(ruiz.get(&path).await.status, 200);

    let patel = app.person("patel", &["employee"]);
    assert_eq!(patel.get(&path).await.status, 404);
    create(&patel).await;
    let input = json!({ "line_id": add(&patel, taxi(30.0)).await, "receipt_id": receipt });
    assert_eq!(patel.call("link_receipt", input).await.code(), "receipt_not_found");
}

#[tokio::test]
async fn the_same_bytes_back_one_claim() {
    let (app, chen) = start().await;
    let receipt = upload(&chen, "ride").await;
    assert_eq!(upload(&chen, "ride").await, receipt);
    let first = create(&chen).await;
    assert_eq!(link(&chen, &add(&chen, taxi(30.0)).await, &receipt).await["clean"], true);

    create(&chen).await;
    let repeat = add(&chen, taxi(30.0)).await;
    link(&chen, &repeat, &receipt).await;
    assert_eq!(broken_rules(&chen).await, ["receipt_used_twice"]);
    link(&chen, &repeat, "").await;
    assert_eq!(broken_rules(&chen).await, ["receipt_required"]);

    let patel = app.person("patel", &["employee"]);
    create(&patel).await;
    let shared = upload(&patel, "ride").await;
    assert_eq!(link(&patel, &add(&patel, taxi(30.0)).await, &shared).await["clean"], true);
    chen.call("open_expense_report", json!({ "report_id": first })).await.data();
    chen.approve(SUBMIT, json!({})).await.data();
    assert_eq!(broken_rules(&patel).await, ["receipt_used_twice"]);
}

#[tokio::test]
async fn an_agent_learns_before_any_draft_whether_there_are_receipts_to_file() {
    let (app, chen) = start().await;
    upload(&app.person("patel", &["employee"]), "not Chen's").await;
    let scope = read(&chen, "get_session_scope").await;
    assert_eq!(scope["has_unused_receipts"], false);
    let page = &scope["receipt_upload"]["open_app"];
    assert_eq!(page["app"], "expense");
    assert_eq!(chen.get(&text(&page["path"])).await.status, 200);

    // The unused one is older than a whole page of used ones.
    let oldest = upload(&chen, "oldest").await;
    create(&chen).await;
    for ride in 0..20 {
        let receipt = upload(&chen, &ride.to_string()).await;
        add(&chen, with(taxi(30.0), json!({ "receipt_id": receipt }))).await;
    }
    let scope = read(&chen, "get_session_scope").await;
    assert_eq!(scope["has_unused_receipts"], true);
    assert_eq!(scope.get("receipt_upload"), None);

    add(&chen, with(taxi(30.0), json!({ "receipt_id": oldest }))).await;
    assert_eq!(read(&chen, "get_session_scope").await["has_unused_receipts"], false);
}

#[tokio::test]
async fn only_a_receipt_that_no_line_has_is_deleted() {
    let (_app, chen) = start().await;
    let (used, spare) = (upload(&chen, "used").await, upload(&chen, "spare").await);
    create(&chen).await;
    link(&chen, &add(&chen, taxi(30.0)).await, &used).await;
    let delete =
        async |id| chen.by_hand().call("delete_receipt", json!({ "receipt_id": id })).await;
    assert_eq!(delete(&used).await.code(), "receipt_in_use");
    delete(&spare).await.data();
    assert_eq!(chen.get(&format!("/receipts/{spare}/file")).await.status, 404);
}

#[tokio::test]
async fn a_rejected_lines_receipt_says_why_it_is_kept() {
    let (app, chen) = start().await;
    let (report, receipt) = (create(&chen).await, upload(&chen, "ride").await);
    let line = add(&chen, with(taxi(30.0), json!({ "receipt_id": receipt }))).await;
    chen.approve(SUBMIT, json!({})).await.data();
    decide(&app, &line, "rejected").await;
    let page = chen.get("/receipts").await.text();
    assert!(page.contains(&report) && page.contains("Kept with its rejected line"));
    assert!(!page.contains("Not used") && !page.contains("delete_receipt"));
}

#[tokio::test]
async fn a_download_keeps_its_name_with_an_extension_that_fits_its_content() {
    let (_app, chen) = start().await;
    for (name, encoded) in
        [("Café; 1.PNG", "Caf%C3%A9%3B%201%2EPNG"), ("scan.html", "scan%2Ehtml%2Epng")]
    {
        let uploaded: Value = chen.upload("/receipts", "file", name, &png(name)).await.json();
        let file =
            chen.get(&format!("/receipts/{}/file", text(&uploaded["data"]["receipt_id"]))).await;
        assert_eq!(
            file.headers["content-disposition"],
            format!("inline; filename*=UTF-8''{encoded}")
        );
    }
}
