use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn fitted(data: &str, fields: &[&str]) -> (String, Value) {
    let mut result = ToolResult::done(checked(data.into()));
    fit(&mut result, fields, true);
    (result.data.unwrap().get().into(), json!(result.note))
}

fn issues(count: usize) -> Value {
    (0..count).map(|id| json!({ "id": id, "user": { "name": "Ada", "age": 36 }, "body": "x".repeat(1000) })).collect()
}

#[test]
fn a_small_result_and_a_chosen_field_keep_their_bytes() {
    let data = r#"[ {"total": 1234567890123456.78, "cut": "\ud83d", "a.b": 1e999} ]"#;
    assert_eq!(fitted(data, &[]), (data.into(), Value::Null));
    let chosen = r#"[{"total":1234567890123456.78,"a.b":1e999}]"#;
    assert_eq!(fitted(data, &["total", "a.b"]), (chosen.into(), Value::Null));
}

#[test]
fn fields_reach_through_lists_and_an_unknown_one_is_named() {
    let page = json!({ "total": 2, "items": issues(2) }).to_string();
    let (data, note) = fitted(&page, &["items.id", "items.user.name", "title"]);
    assert_eq!(
        data,
        r#"{"items":[{"id":0,"user":{"name":"Ada"}},{"id":1,"user":{"name":"Ada"}}]}"#
    );
    assert_eq!(note["message"], "The result has no field title.");
    assert_eq!(note["fields"], json!(["items", "items.body", "items.id", "items.user", "total"]));
    assert_eq!(fitted("[]", &["id"]), ("[]".into(), Value::Null));
}

#[test]
fn a_long_list_is_cut_at_whole_items_and_keeps_what_stands_beside_it() {
    let page = json!({ "items": issues(3000), "next": "page-2" }).to_string();
    let (data, note) = fitted(&page, &[]);
    assert_eq!(data, json!({ "items": issues(62), "next": "page-2" }).to_string());
    assert_eq!(note["cut"], json!([{ "at": "items", "kept": 62, "of": 3000 }]));
    assert!(note["message"].as_str().unwrap().contains(FIELDS_ARGUMENT));
    assert_eq!(fitted(&page, &["items.id"]).1, Value::Null);
}

#[test]
fn one_huge_item_or_text_is_cut_inside() {
    let (data, note) =
        fitted(&json!([{ "id": 1, "log": "é\n".repeat(100_000) }, 2]).to_string(), &[]);
    let data: Value = serde_json::from_str(&data).unwrap();
    assert!(data[0]["id"] == 1 && data[0]["log"].as_str().unwrap().starts_with("é\né\n"));
    assert_eq!([&note["cut"][0]["kept"], &note["cut"][1]["at"]], [&json!(1), &json!("log")]);
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = (".{0,4}", 0..300_usize).prop_map(|(text, times)| json!(text.repeat(times)));
    prop_oneof![any::<f64>().prop_map(|it| json!(it)), text].prop_recursive(4, 200, 12, |inner| {
        let members = prop::collection::btree_map(".{0,9}", inner.clone(), 0..12);
        prop_oneof![
            prop::collection::vec(inner, 0..12).prop_map(Value::from),
            members.prop_map(Value::from_iter)
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_is_cut_is_json_and_says_so(value in any_json(), room in 500..5000_usize) {
        let (whole, mut cuts) = (json::raw(&value), Vec::new());
        let short = cut(&whole, room, "", 0, &mut cuts);
        let parsed: Value = serde_json::from_str(&short).unwrap();
        prop_assert_eq!(cuts.is_empty(), parsed == value);
        prop_assert!(short.len() <= 4 * room, "{} bytes", short.len());
    }
}

#[test]
fn a_very_long_list_is_counted_and_a_wide_record_keeps_its_small_fields() {
    for fields in [&[][..], &["id"]] {
        let (data, note) = fitted(&json!(vec![7; 100_000]).to_string(), fields);
        assert!(!data.contains('0') && note["cut"][0]["of"] == 100_000, "{note}");
    }
    let fields = (0..120).map(|at| (format!("f{at}"), json!(at)));
    let record =
        Value::from_iter([("body".into(), json!("x".repeat(99_000)))].into_iter().chain(fields));
    assert!(fitted(&record.to_string(), &[]).0.ends_with(r#""f119":119}"#));
}
