use serde_json::json;

use super::*;

fn kept(arguments: Value, schema: Value) -> (Value, bool) {
    let configured = ["tax_id".to_owned()];
    let Sealed { text, digest } = Sealed::new(&arguments, &Secrets::new(&schema, &configured));
    let Kept { arguments, cut } = Kept::open(&text, digest).unwrap();
    (serde_json::from_str(arguments.get()).unwrap(), cut)
}

#[test]
fn names_that_look_like_credentials_are_blanked_and_ordinary_ones_are_not() {
    let secret = "password newPassword db-passwd client_secret SECRET accessToken X-API-Key apikey \
                  Authorization Cookie pin cardPIN pin2 otp cvv private_key recovery_code taxId";
    let plain = "shipping mapping author passenger secretary key code amount footprint";
    for (names, is_blanked) in [(secret, true), (plain, false)] {
        for name in names.split_whitespace() {
            let (arguments, _) = kept(json!({ "a": [{ name: { "b": 1 } }] }), json!({}));
            assert_eq!(arguments["a"][0][name] == "[redacted]", is_blanked, "{name}");
        }
    }
    let headers =
        json!([{ "Name": "Authorization", "Value": "x" }, { "Name": "To", "Value": "y" }]);
    let (arguments, _) = kept(json!({ "headers": headers }), json!({}));
    assert_eq!([0, 1].map(|at| &arguments["headers"][at]["Value"]), ["[redacted]", "y"]);
}

#[test]
fn what_a_schema_marks_is_blanked_however_it_is_reached() {
    let mark = json!({ "writeOnly": true });
    for word in [
        mark.clone(),
        json!({ "format": "password" }),
        json!({ "anyOf": [{ "type": "null" }, { "$ref": "#/$defs/Hidden" }] }),
        json!({ "items": mark }),
        json!({ "additionalProperties": mark }),
        json!({ "patternProperties": { ".": mark } }),
        json!({ "$ref": "#anchor" }),
    ] {
        let looped = json!({ "allOf": [{ "$ref": "#/$defs/Loop" }] });
        let schema = json!({
            "properties": { "body": { "$ref": "#/$defs/Body" }, "to": { "$ref": "#/$defs/Loop" } },
            "$defs": { "Body": { "properties": { "word": word } }, "Hidden": mark, "Loop": looped },
        });
        let (arguments, _) = kept(json!({ "body": { "word": "x" }, "to": "y" }), schema);
        assert_eq!(arguments, json!({ "body": { "word": "[redacted]" }, "to": "y" }), "{word}");
    }
    let (arguments, _) = kept(json!({ "a": 1 }), json!({ "additionalProperties": mark }));
    assert_eq!(arguments, json!({ "a": "[redacted]" }));
}

#[test]
fn arguments_are_whole_until_they_are_cut_and_then_padding_goes_first() {
    let padded = json!({
        "memo": "é".repeat(90_000), "rows": vec![1; 30_000], "k".repeat(40_000): 1, "to": "Acme",
    });
    assert_eq!(kept(padded.clone(), json!({})), (padded.clone(), false));
    let Sealed { text, digest } = Sealed::new(&padded, &Secrets::default()).cut_to(2048);
    let Kept { arguments, cut } = Kept::open(&text, digest).unwrap();
    assert!(cut && arguments.get().len() <= 2048);
    let arguments: Value = serde_json::from_str(arguments.get()).unwrap();
    assert_eq!([&arguments["to"], &arguments["rows"][256]], ["Acme", "[29744 more items]"]);
    assert!(arguments["memo"].as_str().unwrap().ends_with("é[89744 more characters]"));
}

#[test]
fn equal_arguments_get_different_digests_and_an_edit_shows() {
    let seal = || Sealed::new(&json!({ "amount": 5 }), &Secrets::default());
    let (one, other) = (seal(), seal());
    assert_ne!(one.digest, other.digest);
    assert!(Kept::open(&one.text.replace(":5", ":6"), one.digest).is_none());
}
