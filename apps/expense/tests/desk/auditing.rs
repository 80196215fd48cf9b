use super::*;

/// Three signed reports, each with a receipt, and an auditor.
async fn three_reports() -> (TestApp<Expense>, Vec<String>, Person) {
    let (app, chen) = start().await;
    let mut reports = Vec::new();
    for content in ["one", "two", "three"] {
        reports.push(create(&chen).await);
        let details = json!({ "merchant": content, "receipt_id": upload(&chen, content).await });
        add(&chen, with(taxi(20.0), details)).await;
        chen.approve(SUBMIT, json!({})).await.data();
    }
    let ruiz = app.person("ruiz", &["auditor"]);
    (app, reports, ruiz)
}

#[tokio::test]
async fn damage_is_named_by_the_day_book_and_by_its_report_and_breaks_no_list() {
    for (damage, fault, warning) in [
        (
            "UPDATE day_book SET entry = 'x' WHERE seq = 2",
            "entry 2 was altered or reordered",
            "entry is unreadable",
        ),
        (
            "UPDATE day_book SET entry = REPLACE(entry, 'Chen', 'Eve') WHERE seq = 2",
            "entry 2 was altered or reordered",
            "does not match its hash",
        ),
        (
            "DELETE FROM day_book WHERE seq = 2",
            "entry 2 was removed or reordered",
            "entry was removed",
        ),
        ("DELETE FROM day_book WHERE seq > 1", "entry 2 was removed", "entry was removed"),
        (
            "DELETE FROM reports WHERE signed_seq = 2",
            "the report of entry 2 was removed",
            "no report with this id",
        ),
        (
            "UPDATE reports SET document = '{' WHERE signed_seq > 1",
            "the report of entry 2 was altered after it was signed",
            "text is unreadable",
        ),
        (
            "UPDATE reports SET document = REPLACE(document, '20.0', '90.0') WHERE signed_seq > 1",
            "the report of entry 2 was altered after it was signed",
            "It was altered after it was signed",
        ),
        (
            "UPDATE receipt_files SET bytes = (SELECT bytes FROM receipt_files f
                 JOIN receipts r ON r.id = f.id WHERE r.seq = 1)",
            "of entry 2 was altered or removed",
            "altered or removed after it was signed",
        ),
        (
            "DELETE FROM receipt_files WHERE id IN (SELECT id FROM receipts WHERE seq = 2)",
            "of entry 2 was altered or removed",
            "altered or removed after it was signed",
        ),
    ] {
        let (app, reports, ruiz) = three_reports().await;
        let sound = &read(&ruiz, "get_day_book").await["verification"];
        assert_eq!((&sound["intact"], &sound["head"]["seq"]), (&json!(true), &json!(3)));

        run_sql(&app, damage).await;
        let found = text(&read(&ruiz, "get_day_book").await["verification"]["fault"]);
        assert!(found.ends_with(fault), "{found}");
        assert!(ruiz.get("/day-book").await.text().contains("The day book is broken"));
        let page = ruiz.get(&format!("/reports/{}", reports[1])).await;
        let result = ruiz.call("get_report", json!({ "report_id": reports[1] })).await;
        assert!(page.text().contains(warning) && result.text().contains(warning), "{damage}");
        assert!(
            !ruiz.get(&format!("/reports/{}", reports[0])).await.text().contains("id=\"damage")
        );

        for who in [&ruiz, &app.person("chen", &["employee"])] {
            for list in [who.get("/").await, who.call("list_expense_reports", json!({})).await] {
                assert!(list.status == 200 && list.text().contains(&reports[0]), "{damage}");
            }
        }
    }
}

#[tokio::test]
async fn the_auditor_searches_signed_reports() {
    let (app, reports, ruiz) = three_reports().await;
    let patel = app.person("patel", &["employee"]);
    create(&patel).await;
    add(&patel, with(taxi(9.0), json!({ "merchant": "Hôtel three" }))).await;
    let search = async |words: &str| {
        let found = ruiz.call("list_expense_reports", json!({ "search": words })).await.data();
        found["reports"].as_array().unwrap().len()
    };
    assert_eq!(search("three").await, 1, "a draft is not found");
    patel.approve(SUBMIT, json!({})).await.data();
    for (words, count) in [
        ("three", 2),
        ("CHEN three", 1),
        ("HÔTEL", 1),
        ("20.00", 3),
        ("merchant", 0),
        (&reports[0], 1),
    ] {
        assert_eq!(search(words).await, count, "{words}");
    }
    assert_eq!(ruiz.get("/signed?q=three").await.text().matches("id=\"row-").count(), 2);
}

#[tokio::test]
async fn the_auditor_sees_a_refile_from_both_ends_once_it_is_signed() {
    let (app, chen) = start().await;
    let (original, line) = file(&chen).await;
    decide(&app, &line, "rejected").await;
    let input = json!({ "report_id": original, "line_id": line });
    let refile =
        text(&chen.by_hand().call("copy_rejected_line", input.clone()).await.data()["report_id"]);
    let ruiz = app.person("ruiz", &["auditor"]);
    let page = async |id: &str| ruiz.get(&format!("/reports/{id}")).await.text();
    assert!(!page(&original).await.contains(&refile));

    chen.approve(SUBMIT, json!({})).await.data();
    assert!(page(&original).await.contains(&refile) && page(&refile).await.contains(&original));
    let line = async |id: &str| {
        ruiz.call("get_report", json!({ "report_id": id })).await.data()["lines"][0].take()
    };
    assert_eq!(line(&refile).await["refile_of"], input);
    assert_eq!(line(&original).await["refiled_in"], refile);
}
