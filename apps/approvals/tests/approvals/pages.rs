use serde_json::json;

use crate::{Fixture, line, triage, with};

#[tokio::test]
async fn the_queue_filters_and_pages() {
    let queue = Fixture::new().await;
    queue.submit("chen", (0..30).map(|n| line(&n.to_string(), "meals", 100)).collect()).await;
    queue.submit("chen", vec![with(line("x", "lodging", 300_000), "merchant", "HÔTEL 100%")]).await;
    triage(&queue.analyst).await;
    for (query, rows) in [
        ("", 25),
        ("page=2", 6),
        ("page=99", 6),
        ("status=flagged", 1),
        ("status=approved&category=travel", 0),
        ("category=travel&q=", 1),
        ("q=h%C3%B4tel", 1),
        ("q=%25", 1),
        ("q=_", 0),
    ] {
        let page = queue.analyst.get(&format!("/?{query}")).await;
        assert_eq!(
            (page.status.as_u16(), page.text().matches("<tr id=").count()),
            (200, rows),
            "{query}"
        );
    }
    assert_eq!(queue.analyst.get("/?status=lost").await.status, 400);
}

#[tokio::test]
async fn an_item_shows_markup_as_text_and_buttons_only_to_who_may_decide() {
    let queue = Fixture::new().await;
    let hostile = with(line("a", "meals", 32_000), "description", "<img src=x>");
    let item = queue.file("chen", with(hostile, "merchant", "<img src=y>")).await;
    triage(&queue.analyst).await;
    let path = format!("/expenses/{}", item["id"].as_str().unwrap());
    let page = queue.manager.get(&path).await.text();
    assert!(page.contains("&lt;img src=x&gt;") && !page.contains("<img"));
    assert!(page.contains("approve_expense") && page.contains("reject_expense"));
    assert!(!queue.analyst.get(&path).await.text().contains("data-action"));
}

#[tokio::test]
async fn each_page_needs_its_role() {
    let queue = Fixture::new().await;
    let employee = queue.app.person("chen", &["employee"]);
    let managers = ["/payments", "/payments/held.csv", "/disclosures"].map(|path| (path, 403));
    for (path, analysts) in [("/", 200), ("/policy", 200)].into_iter().chain(managers) {
        assert_eq!(queue.manager.get(path).await.status, 200, "{path}");
        assert_eq!(queue.analyst.get(path).await.status, analysts, "{path}");
        assert_eq!(employee.get(path).await.status, 403, "{path}");
    }
    assert_eq!(employee.get("/expenses/any").await.status, 403);
}

#[tokio::test]
async fn a_count_tile_keeps_the_search_and_the_category() {
    let queue = Fixture::new().await;
    let page = queue.analyst.get("/?status=flagged&q=a%26b&category=meals").await.text();
    for link in ["/?status=approved&amp;q=a%26b&amp;category=meals", "/?q=a%26b&amp;category=meals"]
    {
        assert!(page.contains(&format!("href=\"{link}\"")), "{link}");
    }
}

#[tokio::test]
async fn only_another_manager_opens_a_disclosure() {
    let queue = Fixture::new().await;
    let application = json!({
        "application_id": "A1", "form": "Scholarship",
        "applicant": { "sub": "moreau", "name": "Luc Moreau" },
        "fields": [{ "label": "Household income", "value": "61,250 <USD>" }],
    });
    let receipt = queue.app.deliver("identity", "identity.disclosure.approved", application).await;
    assert_eq!(receipt.refused, None);
    assert!(queue.manager.get("/disclosures/A1").await.text().contains("61,250 &lt;USD&gt;"));

    let applicant = queue.app.person("moreau", &["manager"]);
    for (reply, status) in [
        (applicant.get("/disclosures/A1").await, 403),
        (applicant.get("/disclosures").await, 200),
        (queue.analyst.get("/disclosures/A1").await, 403),
        (queue.manager.call("list_expenses", json!({})).await, 200),
        (queue.manager.call("read_expense", json!({ "id": "A1" })).await, 404),
    ] {
        assert_eq!(reply.status, status);
        assert!(!reply.text().contains("61,250"));
    }
}
