//! The cases are in tests/clients/frames/cases.js.

use std::process::Command;

use loggia_tests::{Browser, Port, Process, Stack, workspace};

use crate::accessibility::finish;

#[tokio::test]
async fn a_document_does_the_same_alone_and_behind_the_gateway() {
    let port = Port::reserve();
    let node = |script: &str| {
        let mut command = Command::new("node");
        command.arg(workspace().join("tests/clients/frames").join(script));
        command
    };
    let mut server = node("server.js");
    server.arg(port.number().to_string());
    let _server = Process::serve(server, &port).await;
    let apps = [("app", "none"), ("other", "none"), ("tools", "page")].map(|(id, tools)| {
        let upstream = port.url();
        format!(
            "apps.{id} = {{ upstream = '{upstream}', roles = ['employee'], tools = '{tools}' }}\n"
        )
    });
    let stack = Stack::gateway(&apps.concat()).await;
    let browser = Browser::start().await;

    let mut cases = node("differential.js");
    cases.args([&browser.endpoint, &port.number().to_string(), &stack.url]);
    let mut cases = Process::spawn(cases);
    assert!(finish(&mut cases).await.success(), "{}", cases.log());
}
