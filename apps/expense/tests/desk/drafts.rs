use super::*;

#[tokio::test]
async fn the_tools_follow_the_state() {
    let (app, chen) = start().await;
    app.check_declarations();
    assert_eq!(chen.tools().await.len(), 5);
    create(&chen).await;
    assert_eq!(chen.tools().await.len(), 12);
    add(&chen, taxi(20.0)).await;
    assert_eq!(chen.tools().await.len(), 13);
    chen.approve(SUBMIT, json!({})).await.data();
    assert_eq!(chen.tools().await.len(), 6);
    assert_eq!(chen.call("add_expense_line", taxi(1.0)).await.code(), "report_submitted");

    let ruiz = app.person("ruiz", &["auditor"]);
    let audits: Vec<_> = ruiz.list().await.tools.into_iter().filter(|it| !it.person_only).collect();
    assert_eq!(audits.len(), 6);
    assert!(audits.iter().all(|tool| tool.annotations.read_only_hint));
    assert_eq!(ruiz.call("add_expense_line", taxi(1.0)).await.status, 403);
    assert_eq!(chen.call("get_day_book", json!({})).await.status, 403);
}

#[tokio::test]
async fn a_line_over_the_cap_withdraws_submit_and_says_how_to_fix_it() {
    let (_app, chen) = start().await;
    create(&chen).await;
    add(&chen, taxi(20.0)).await;
    let added = chen.call("add_expense_line", taxi(200.0)).await.data();
    let hint = "Claim at most 150.00 USD, or remove the line.";
    assert_eq!(added["findings"][0]["fix_hint"], hint);

    let withheld = chen.list().await.withheld.into_iter().find(|it| it.name == SUBMIT).unwrap();
    assert!(withheld.refusal.message.ends_with(hint));
    let refused = chen.approve(SUBMIT, json!({})).await;
    assert_eq!((refused.status.as_u16(), refused.code().as_str()), (422, "not_clean"));

    chen.call("remove_expense_line", json!({ "line_id": added["line_id"] })).await.data();
    assert_eq!(chen.tools().await.len(), 13);
}

#[tokio::test]
async fn a_bad_value_names_its_field_and_changes_nothing() {
    let (_app, chen) = start().await;
    create(&chen).await;
    for (bad, field, problem) in [
        (json!({ "amount": 0 }), "amount", "more than zero"),
        (json!({ "amount": -3 }), "amount", "more than zero"),
        (json!({ "amount": 20.005 }), "amount", "USD has 2"),
        (json!({ "amount": 1e12 }), "amount", "too large"),
        (json!({ "amount": 10.5, "currency": "JPY" }), "amount", "JPY has 0"),
        (json!({ "date": "2027-02-30" }), "date", "YYYY-MM-DD"),
        (json!({ "currency": "$" }), "currency", "three-letter"),
        (json!({ "attendees": 0 }), "attendees", "minimum"),
        (json!({ "itemization": [{ "label": " ", "amount": 1 }] }), "itemization.0.label", "blank"),
        (
            json!({ "itemization": [{ "label": "Tip", "amount": 0.001 }] }),
            "itemization.0.amount",
            "USD has 2",
        ),
        (json!({ "tip": 1 }), "tip", "no such field"),
    ] {
        let refusal = chen.call("add_expense_line", with(taxi(20.0), bad)).await.refusal();
        assert_eq!(refusal.data.unwrap()["field"], field);
        assert!(refusal.message.contains(problem), "{}", refusal.message);
    }
    assert_eq!(read(&chen, "get_open_report").await["line_count"], 0);
}

#[tokio::test]
async fn a_call_lands_only_on_the_report_that_its_caller_saw() {
    let (_app, chen) = start().await;
    let first = create(&chen).await;
    let agent = chen.in_context(&first);
    let by_hand = json!({ "title": "Other", "project": "HERON" });
    let created = agent.by_hand().call("create_expense_report", by_hand).await;
    assert_eq!(created.answer().context, None);
    let second = text(&created.data()["report_id"]);
    add(&agent.by_hand(), taxi(5.0)).await;

    for mention in ["get_session_scope", "list_expense_reports"] {
        assert_eq!(agent.call(mention, json!({})).await.answer().context, None);
        assert_eq!(chen.call(mention, json!({})).await.answer().context, Some(second.clone()));
    }
    assert_eq!(agent.approve(SUBMIT, json!({})).await.code(), "report_changed");
    let stale_page = with(taxi(9.0), json!({ "report_id": first }));
    assert_eq!(chen.by_hand().call("add_expense_line", stale_page).await.code(), "report_changed");
    let looked = agent.call("get_open_report", json!({})).await;
    assert!(text(&looked.data()["note"]).contains(&first));
    assert_eq!(looked.data()["line_count"], 1);

    let refused = agent.call("add_expense_line", taxi(9.0)).await;
    assert_eq!((refused.code().as_str(), refused.answer().context), ("report_changed", None));
    let next = refused.next().unwrap();
    agent.call(&next.tool, next.input).await.data();
    assert_eq!(agent.call("add_expense_line", taxi(9.0)).await.data()["report_id"], first);
}

#[tokio::test]
async fn each_session_has_its_own_open_report() {
    let (_app, chen) = start().await;
    let mut phone = chen.clone();
    phone.claims.sid = "phone".into();
    let report = create(&chen).await;
    assert_eq!(phone.tools().await.len(), 5);
    create(&phone).await;
    assert_eq!(read(&chen, "get_open_report").await["report_id"], report);
}

#[tokio::test]
async fn a_newcomer_files_under_the_project_that_everyone_has() {
    let (app, _) = start().await;
    let newcomer = app.person("okafor", &["employee"]);
    assert_eq!(read(&newcomer, "get_session_scope").await["projects"].as_array().unwrap().len(), 1);
    let under = |project| json!({ "title": "Trip", "project": project });
    let unknown = newcomer.call("create_expense_report", under("NOPE")).await.refusal();
    assert!(unknown.message.ends_with("Yours are: HERON"));
    let report = newcomer.call("create_expense_report", under("falcon")).await.data();
    add(&newcomer, taxi(20.0)).await;
    assert_eq!(broken_rules(&newcomer).await, ["project_not_yours"]);

    let moved = with(under("HERON"), json!({ "report_id": report["report_id"] }));
    assert_eq!(newcomer.call("edit_report", moved.clone()).await.code(), "person_only");
    assert_eq!(newcomer.by_hand().call("edit_report", moved).await.data()["clean"], true);
}

#[tokio::test]
async fn each_field_records_who_set_it() {
    let (_app, chen) = start().await;
    create(&chen).await;
    let line = add(&chen, taxi(20.0)).await;
    let form = with(taxi(21.0), json!({ "line_id": line, "description": "Airport" }));
    chen.by_hand().call("update_expense_line", form).await.data();
    let line = &read(&chen, "get_open_report").await["lines"][0];
    assert_eq!(line["set_by_agent"], json!(["date", "merchant", "category"]));
    assert_eq!(line["set_by_person"], json!(["amount", "description"]));
    assert_eq!(line["amount"], "21.00");
}

#[tokio::test]
async fn long_lists_come_in_pages_and_lose_nothing() {
    let (app, chen) = start().await;
    let mut reports = Vec::new();
    for index in 0..25 {
        reports.insert(0, file(&chen).await.0);
        upload(&chen, &index.to_string()).await;
    }
    let ids = |rows: Vec<Value>| rows.iter().map(|it| text(&it["report_id"])).collect::<Vec<_>>();
    let ruiz = app.person("ruiz", &["auditor"]);
    assert_eq!(ids(every(&chen, "list_expense_reports", "reports").await), reports);
    assert_eq!(ids(every(&ruiz, "list_expense_reports", "reports").await), reports);
    assert_eq!(ids(every(&ruiz, "get_day_book", "entries").await), reports);

    create(&chen).await;
    assert_eq!(every(&chen, "list_receipts", "receipts").await.len(), 25);
    for index in 0..100 {
        add(&chen, with(taxi(30.0), json!({ "merchant": format!("Cab {index}") }))).await;
    }
    assert_eq!(chen.call("add_expense_line", taxi(1.0)).await.code(), "report_full");
    assert_eq!(every(&chen, "get_open_report", "lines").await.len(), 100);
    assert_eq!(broken_rules(&chen).await.len(), 101);
    assert!(read(&chen, "get_expense_policy").await.to_string().len() < 1800);
}

#[tokio::test]
async fn a_signed_report_of_twenty_lines_is_one_page() {
    let (app, chen) = start().await;
    create(&chen).await;
    let mut lines = Vec::new();
    for day in 0..20 {
        let details = json!({
            "merchant": format!("Airport Express {day}"), "description": "From the hotel to the customer's site",
            "receipt_id": upload(&chen, &day.to_string()).await,
        });
        lines.push(add(&chen, with(taxi(30.0), details)).await);
    }
    chen.approve(SUBMIT, json!({})).await.data();
    for line in lines {
        decide(&app, &line, "approved").await;
    }
    assert_eq!(read(&chen, "get_open_report").await["lines"].as_array().unwrap().len(), 20);
}

#[tokio::test]
async fn nobody_reads_another_persons_report_but_an_auditor_once_it_is_signed() {
    let (app, chen) = start().await;
    let (signed, draft) = (file(&chen).await.0, create(&chen).await);
    let (patel, ruiz) = (app.person("patel", &["employee"]), app.person("ruiz", &["auditor"]));
    for id in [&signed, &draft] {
        let input = json!({ "report_id": id });
        assert_eq!(patel.call("open_expense_report", input.clone()).await.status, 404);
        assert_eq!(patel.by_hand().call("discard_report", input).await.status, 404);
        assert_eq!(patel.get(&format!("/reports/{id}")).await.status, 404);
    }
    assert_eq!(read(&patel, "list_expense_reports").await["reports"], json!([]));
    assert_eq!(patel.call("list_expense_reports", json!({ "scope": "signed" })).await.status, 403);

    assert_eq!(ruiz.call("get_report", json!({ "report_id": draft })).await.status, 404);
    let input = json!({ "report_id": signed });
    assert_eq!(ruiz.call("get_report", input.clone()).await.data()["total_usd"], "20.00");
    assert_eq!(read(&ruiz, "get_open_report").await["report_id"], Value::Null);
    ruiz.by_hand().call("show_report", input).await.data();
    assert_eq!(read(&ruiz, "get_open_report").await["report_id"], signed);
}

#[tokio::test]
async fn only_a_draft_is_discarded() {
    let (_app, chen) = start().await;
    let (signed, draft) = (file(&chen).await.0, create(&chen).await);
    let discard =
        async |id| chen.by_hand().call("discard_report", json!({ "report_id": id })).await;
    assert_eq!(discard(&signed).await.code(), "report_submitted");
    discard(&draft).await.data();
    assert_eq!(chen.tools().await.len(), 5);
}
