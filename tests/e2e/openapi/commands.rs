//! `loggia doctor` and `loggia try`, and the example that has only a document.

use std::process::Command;

use loggia_tests::{Browser, Port, Process, binary, button, workspace};

use super::*;
use crate::approval::{dialog::DIALOG, id_in, naming};

#[tokio::test]
async fn the_doctor_says_what_is_offered_and_calls_nothing() {
    let api = Api::start();
    let source =
        "document = '/openapi.json'\ninclude = ['*']\nunattended = ['write']\nexclude = ['act']";
    let stack = Stack::gateway(&api.config(source)).await;
    let doctor = async || stack.run(&["doctor"]).await;
    let finished = doctor().await;
    for line in [
        "ok, with 3 tools",
        "read only (1): read",
        "need approval (1): remove",
        "change without approval (1): write",
        "its body is text/xml",
        "not included (1)",
    ] {
        assert!(
            finished.status.success() && finished.output.contains(line),
            "{line}: {finished:?}"
        );
    }
    for (source, problem) in [
        ("document = '/openapi.json'\nexclude = ['remvoe']", "did you mean \"remove\"?"),
        ("document = '/absent'", "/absent: the app answers 404"),
    ] {
        stack.write_config(&api.config(&format!("include = ['*']\n{source}")));
        let finished = doctor().await;
        assert!(!finished.status.success() && finished.output.contains(problem), "{finished:?}");
    }
    assert_eq!(api.requests(), [""; 0]);
}

#[tokio::test]
async fn try_finds_the_examples_document_and_an_agent_books_and_cancels() {
    let port = Port::reserve();
    let mut node = Command::new("node");
    node.arg(workspace().join("examples/rooms/server.js")).env("PORT", port.number().to_string());
    let _rooms = Process::serve(node, &port).await;
    let mut command = binary("loggia");
    command.args(["try", "--port=0", "--user-header=Remote-User", &format!("rooms={port}")]);
    let mut trial = Process::spawn(command);
    let line = trial.wait_for_line("Open ").await;
    let url = line.split(' ').find(|word| word.starts_with("http")).unwrap();
    assert!(trial.log().contains("an OpenAPI document at /openapi.yaml"), "{}", trial.log());

    let browser = Browser::start().await;
    browser.set_cookie(url, &Client::new(url).sign_in("you").await.cookie.unwrap()).await;
    let tab = browser.open(url).await;
    tab.wait_for_tool("rooms_listRooms").await;
    assert_eq!(tab.call_ok("rooms_listRooms", json!({ "seats": 20 })).await[0]["id"], "hall");
    let booking = json!({ "body": { "room": "hall", "day": "2030-01-07" } });
    for (tool, input, shown, bookings) in [
        ("rooms_bookRoom", booking, ["Book a room for a day", "POST /api/bookings", "body.day"], 1),
        (
            "rooms_cancelBooking",
            json!({ "id": 1 }),
            ["Cancel a booking", "DELETE /api/bookings/1", "Anyone can"],
            0,
        ),
    ] {
        let id = id_in(&tab.call(tool, input.clone()).await);
        tab.wait_for_text(shown[1]).await;
        let dialog = tab.text_of(DIALOG).await;
        assert!(shown.iter().all(|text| dialog.contains(text)), "{dialog}");
        tab.click(button("Approve")).await;
        tab.wait_for_text("Approved, not yet run").await;
        tab.call_ok(tool, naming(&id, input)).await;
        tab.wait_for_no_text("Approved, not yet run").await;
        let listed = tab.call_ok("rooms_listBookings", json!({})).await;
        assert_eq!(listed.as_array().unwrap().len(), bookings);
    }
    browser.assert_no_errors();
    assert!(trial.terminate().await.success());
}
