//! Every end-to-end test, in one binary so that it links once. Each module is one topic.

/// Runs `async fn $journey(Stack)` twice on the demo: with a host for each app, and with one host.
macro_rules! on_both_layouts {
    ($journey:ident) => {
        mod $journey {
            use loggia_tests::Stack;

            #[tokio::test]
            async fn app_hosts() {
                super::$journey(Stack::demo(&[]).await).await;
            }

            #[tokio::test]
            async fn shared_origin() {
                super::$journey(Stack::demo(&["--shared-origin"]).await).await;
            }
        }
    };
}

mod accessibility;
mod agents;
mod app_data;
mod approval;
mod assertions;
mod audit;
mod bad_input;
mod budget;
mod clients;
mod config;
mod demo;
mod faults;
mod field;
mod filing;
mod flows;
mod frames;
mod gateways;
mod handoff;
mod harness;
mod isolation;
mod joining;
mod journey;
mod kit_script;
mod limits;
mod markup;
mod mcp_source;
mod open_app;
mod openapi;
mod operations;
mod page;
mod page_tools;
mod passkeys;
mod personas;
mod policy;
mod privacy;
mod production;
mod proxy;
mod recovery;
mod registry;
mod released;
mod reload;
mod restarts;
mod rollout;
mod server_tools;
mod sso;
mod status;
mod store;
mod tls;
mod tours;
mod triage;
mod work;
