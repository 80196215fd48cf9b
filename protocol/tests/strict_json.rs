//! Seeded property tests: what strict JSON accepts means the same to every reader.

use loggia_protocol::{Digest, canonical_json, strict_json::parse};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

const MAX_EXACT: i64 = (1 << 53) - 1;

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        (-MAX_EXACT..=MAX_EXACT).prop_map(Value::from),
        (-1e15..1e15).prop_map(Value::from),
        "(?s).{0,6}".prop_map(Value::from),
    ];
    leaf.prop_recursive(5, 40, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("(?s).{0,3}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

    #[test]
    fn the_value_that_is_checked_is_the_one_digested_and_forwarded(value in value()) {
        let checked = parse(format!("{value:#}").as_bytes()).unwrap();
        prop_assert_eq!(Digest::of(&checked), Digest::of(&value));
        prop_assert_eq!(&parse(checked.to_string().as_bytes()).unwrap(), &checked);
        prop_assert_eq!(parse(&serde_json_canonicalizer::to_vec(&checked).unwrap()).unwrap(), checked);
    }

    #[test]
    fn the_canonical_form_is_another_implementation_s(value in value(), numbers: (f64, i64, u64)) {
        // These keys sort differently as UTF-16 and as UTF-8.
        let value = json!({ "\u{fb33}": value, "\u{1f600}": numbers, "\u{7f}\n": -0.0 });
        prop_assert_eq!(canonical_json(&value), serde_json_canonicalizer::to_string(&value).unwrap());
        prop_assert_eq!(Digest::of_value(&value), Digest::of(&value));
    }

    #[test]
    fn a_repeated_key_is_refused_in_any_spelling(key in "(?s).{0,4}", between in value()) {
        let escaped: String = key.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
        let text = format!(r#"[{{{}: {between}, "{escaped}": 1}}]"#, Value::from(key));
        prop_assert!(parse(text.as_bytes()).unwrap_err().to_string().contains("given twice"));
    }

    #[test]
    fn an_integer_is_kept_exactly_or_refused(number in -2 * MAX_EXACT..2 * MAX_EXACT, end in r"|\.0|e0") {
        let parsed = parse(format!("{number}{end}").as_bytes()).ok();
        prop_assert_eq!(parsed, (number.abs() <= MAX_EXACT).then(|| number.into()));
    }
}
