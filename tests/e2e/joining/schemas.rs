//! The committed JSON Schemas.

use std::fs;

use jsonschema::Validator;
use loggia_tests::{Process, workspace};
use serde_json::{Value, json};

use super::loggia;

fn read(path: &str) -> String {
    fs::read_to_string(workspace().join(path)).unwrap()
}

fn committed(name: &str) -> Value {
    serde_json::from_str(&read(&format!("schemas/{name}.json"))).unwrap()
}

fn validator(name: &str) -> Validator {
    jsonschema::validator_for(&committed(name)).unwrap()
}

fn complaints(schema: &Validator, toml: &str) -> Vec<String> {
    let config: Value = toml::from_str(toml).unwrap();
    schema.iter_errors(&config).map(|error| format!("{}: {error}", error.instance_path())).collect()
}

#[tokio::test]
async fn they_are_current() {
    for name in ["config", "app", "protocol"] {
        let printed = Process::run(loggia(workspace(), &["schema", name])).await.output;
        assert!(
            printed == read(&format!("schemas/{name}.json")),
            "run `cargo run -p loggia -- schema {name} > schemas/{name}.json`"
        );
    }
}

#[test]
fn the_shipped_configs_validate() {
    let (central, demo) = (validator("config"), read("config/demo.toml"));
    let manual = read("docs/policy.md");
    let policy: String = manual.split("```").filter_map(|it| it.strip_prefix("toml")).collect();
    let grant = "[apps.wiki]\nshared_origin = true\n";
    for config in [
        read("gateway/src/cli/init.toml"),
        read("config/production/loggia.toml"),
        format!("{demo}{policy}{grant}"),
    ] {
        assert_eq!(complaints(&central, &config), [""; 0]);
    }
    for app in ["approvals", "expense", "wiki"] {
        let team = read(&format!("config/production/apps/{app}.toml"));
        assert_eq!(complaints(&validator("app"), &team), [""; 0]);
        assert_eq!(complaints(&validator("app"), &format!("{team}shared_origin = true")).len(), 1);
    }
}

#[test]
fn it_has_every_key_in_the_manuals_examples() {
    let central = validator("config");
    let pages = fs::read_dir(workspace().join("docs")).unwrap().map(|page| page.unwrap().path());
    for page in pages.filter(|page| page.extension().is_some_and(|kind| kind == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        let examples = text.split("```").filter_map(|block| block.strip_prefix("toml"));
        let mut unknown: Vec<_> = examples.flat_map(|toml| complaints(&central, toml)).collect();
        // An example may be a fragment, which lacks keys and may lack its table.
        unknown.retain(|it| it.starts_with('/') && it.contains("Additional properties"));
        assert_eq!(unknown, [""; 0], "{}", page.display());
    }
}

/// Every key in a schema, at any depth, with its own schema.
fn keys(schema: &Value) -> Vec<(&String, &Value)> {
    let own = schema["properties"].as_object().into_iter().flatten();
    let members = schema.as_object().into_iter().flat_map(|members| members.values());
    let inner = members.chain(schema.as_array().into_iter().flatten()).flat_map(keys);
    own.chain(inner).collect()
}

#[test]
fn every_key_is_described_and_the_manual_has_the_same_default() {
    let pages = ["agents", "budget", "configuration", "policy", "services-and-routes", "sign-in"];
    let manual = pages.map(|page| read(&format!("docs/{page}.md"))).concat();
    let schemas = json!([committed("config"), committed("app")]);
    assert!(keys(&schemas).len() > 80);
    for (key, schema) in keys(&schemas) {
        assert!(schema["description"].as_str().is_some_and(|it| it.ends_with('.')), "{key}");
        if let Some(default) = schema.get("default").filter(|it| !it.is_object() && !it.is_array())
        {
            let row = format!("{key}` | `{default}` |");
            assert!(manual.contains(&row), "the manual has no row with {row}");
        }
    }
}

#[test]
fn a_wrong_config_does_not() {
    let (central, demo) = (validator("config"), read("config/demo.toml"));
    for (right, wrong) in [
        ("listen =", "lisen ="),
        ("public_url =", "#"),
        ("tools = \"server\"", "tools = \"sever\""),
        ("upstream = \"http://127.0.0.1:9101\"", ""),
        ("roles = [\"auditor\"]", "roles = \"auditor\""),
        ("[audit]", "[audit]\nmax_queued = 1"),
        ("from = \"expense\"", "from = 1"),
    ] {
        assert_ne!(complaints(&central, &demo.replacen(right, wrong, 1)), [""; 0], "{wrong}");
    }
}

#[test]
fn the_protocol_pages_examples_validate() {
    let is_a = |name: &str, message: &Value| {
        let mut schema = committed("protocol");
        schema["$ref"] = json!(format!("#/$defs/{name}"));
        jsonschema::is_valid(&schema, message)
    };
    let manual = read("docs/protocol.md");
    let blocks = manual.split("```").filter_map(|block| block.strip_prefix("json"));
    let messages = blocks.flat_map(|block| serde_json::Deserializer::from_str(block).into_iter());
    let messages: Vec<Value> = messages.map(Result::unwrap).collect();
    assert!(messages.len() > 3);
    for message in messages {
        let kinds = ["ToolList", "Answer", "Event"];
        assert!(kinds.iter().any(|kind| is_a(kind, &message)), "{message}");
    }
    assert!(!is_a("ToolList", &json!({ "tools": [{ "name": "undescribed" }] })));
}
