//! Arguments reach a server as the document says. The server's side is written from the
//! specification, with other libraries than the gateway's.

use std::{collections::BTreeMap, convert::Infallible};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{FutureExt, stream};
use percent_encoding::percent_decode_str;
use proptest::{prelude::*, sample::select};

use super::*;

/// A location, a style or `collectionFormat`, and `explode`.
type Declared = (&'static str, &'static str, bool);

const STYLES: &[Declared] = &[
    ("path", "simple", false),
    ("path", "simple", true),
    ("path", "label", false),
    ("path", "label", true),
    ("path", "matrix", false),
    ("path", "matrix", true),
    ("path", "csv", false),
    ("path", "pipes", false),
    ("header", "simple", false),
    ("header", "simple", true),
    ("header", "csv", false),
    ("query", "form", false),
    ("query", "form", true),
    ("query", "spaceDelimited", false),
    ("query", "pipeDelimited", false),
    ("query", "deepObject", true),
    ("query", "json", false),
    ("query", "csv", false),
    ("query", "ssv", false),
    ("query", "tsv", false),
    ("query", "pipes", false),
    ("query", "multi", true),
];

fn text() -> impl Strategy<Value = String> {
    let pieces = [
        "a", "b", "Z", "7", "-", "é", "😀", " ", "/", "\\", ".", "..", "?", "#", "&", "=", "+",
        ",", ";", "|", "%", "%2F", "[", "]", "{c}", "\"", "\t", "\r\n", "@", ":",
    ];
    prop::collection::vec(select(pieces.to_vec()), 0..4).prop_map(|pieces| pieces.concat())
}

fn value(text: impl Strategy<Value = String> + 'static) -> impl Strategy<Value = Value> {
    let text = text.boxed();
    let key = text.clone().prop_map(|key| format!("k{key}"));
    prop_oneof![
        text.clone().prop_map(Value::from),
        prop::collection::vec(text.clone(), 1..4).prop_map(Value::from),
        prop::collection::btree_map(key, text, 1..4).prop_map(Value::from_iter),
    ]
}

fn offered((location, style, explode): Declared) -> Offered {
    let schema = json!({ "type": ["string", "array", "object"] });
    let mut parameter =
        json!({ "name": "c", "in": location, "schema": schema, "explode": explode });
    let is_swagger = ["csv", "ssv", "tsv", "pipes", "multi"].contains(&style);
    match style {
        "json" => parameter["content"] = json!({ "application/json": { "schema": schema } }),
        _ => parameter[if is_swagger { "collectionFormat" } else { "style" }] = style.into(),
    }
    let path = if location == "path" { "/before/{c}/after" } else { "/before/c/after" };
    let paths = json!({ path: { "get": { "parameters": [parameter] } } });
    first(&if is_swagger { swagger(paths) } else { openapi(paths) })
}

/// What a server reads from `request`, where it expects a value of the same type as `like`.
fn received((location, style, explode): Declared, request: &Request<Bytes>, like: &Value) -> Value {
    let decode = |text: &str| match location {
        "header" => text.to_owned(),
        "query" => form_urlencoded::parse(format!("={text}").as_bytes()).next().unwrap().1.into(),
        _ => percent_decode_str(text).decode_utf8().unwrap().into(),
    };
    let pair =
        |text: &str| text.split_once('=').map(|(key, it)| (decode(key), decode(it))).unwrap();
    let segments: Vec<_> = request.uri().path().split('/').collect();
    let ["", "before", segment, "after"] = segments[..] else { panic!("{}", request.uri()) };
    let written = match location {
        "path" => segment,
        "query" => request.uri().query().unwrap(),
        _ => request.headers()["c"].to_str().unwrap(),
    };
    let (prefix, separator) = match (location, style, explode) {
        ("query", _, true) => ("", "&"),
        ("query", "spaceDelimited" | "ssv", _) => ("c=", "%20"),
        ("query", "pipeDelimited" | "pipes", _) => ("c=", "%7C"),
        ("query", "tsv", _) => ("c=", "%09"),
        ("query", ..) => ("c=", ","),
        (_, "label", _) => (".", if explode { "." } else { "," }),
        (_, "matrix", true) => (";", ";"),
        (_, "matrix", false) => (";c=", ","),
        _ => ("", if style == "pipes" { "%7C" } else { "," }),
    };
    let written = written.strip_prefix(prefix).unwrap();
    let item = |text: &str| match matches!(separator, "&" | ";") {
        true => Some(pair(text)).filter(|it| it.0 == "c" || it.0 == "c[]").unwrap().1,
        false => decode(text),
    };
    let items = written.split(separator);
    match like {
        _ if style == "json" => serde_json::from_str(&decode(written)).unwrap(),
        Value::String(_) => item(written).into(),
        Value::Array(_) => items.map(item).collect(),
        _ if style == "deepObject" => {
            let inner = |key: &str| key.strip_prefix("c[")?.strip_suffix(']').map(String::from);
            items.map(pair).map(|(key, it)| (inner(&key).unwrap(), it)).collect()
        }
        _ if explode => items.map(pair).collect(),
        _ => Vec::from_iter(items).chunks(2).map(|it| (decode(it[0]), decode(it[1]))).collect(),
    }
}

/// Each part's name, file name and bytes.
fn parts(request: Request<Bytes>) -> Vec<(String, Option<String>, Bytes)> {
    let boundary = multer::parse_boundary(request.headers()["content-type"].to_str().unwrap());
    let body = stream::iter([Ok::<_, Infallible>(request.into_body())]);
    let mut form = multer::Multipart::new(body, boundary.unwrap());
    let next = || {
        let part = form.next_field().now_or_never().unwrap().unwrap()?;
        let (name, filename) = (part.name().unwrap().into(), part.file_name().map(String::from));
        Some((name, filename, part.bytes().now_or_never().unwrap().unwrap()))
    };
    std::iter::from_fn(next).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        cases: 600,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_parameter_arrives_whole_or_is_refused(declared in select(STYLES), value in value(text())) {
        match offered(declared).call(json!({ "c": value })) {
            Ok(request) => {
                let url = url::Url::parse("http://app/").unwrap().join(&request.uri().to_string());
                prop_assert_eq!(url.unwrap().to_string(), format!("http://app{}", request.uri()));
                prop_assert_eq!(received(declared, &request, &value), value);
            }
            // A query can carry anything but an item with its own separator, or a bracket in a key.
            Err(_) => prop_assert!(
                declared.0 != "query" || !(value.is_string() || matches!(declared.1, "form" | "json"))
            ),
        }
    }

    #[test]
    fn an_ordinary_value_is_never_refused(
        declared in select(STYLES),
        value in value(select(vec!["a", "B-7", "x_y", "a@b", "50%", "a+b&c"]).prop_map(String::from)),
    ) {
        let request = offered(declared).call(json!({ "c": value })).unwrap();
        prop_assert_eq!(received(declared, &request, &value), value);
    }

    #[test]
    fn a_body_arrives_whole(
        fields in prop::collection::btree_map(select(vec!["a", "b c", "d[]", "é&="]), text(), 0..4),
        file in prop::collection::vec(any::<u8>(), 0..40),
    ) {
        let binary = json!({ "type": "string", "format": "binary" });
        let send = |kind, body: &Value| {
            let content = json!({ "schema": { "properties": { "file": binary } } });
            first(&posting(kind, content)).call(json!({ "body": body })).unwrap()
        };
        let mut body = json!(fields);
        let request = send("application/json", &body);
        prop_assert_eq!(&serde_json::from_slice::<Value>(request.body()).unwrap(), &body);
        let request = send("application/x-www-form-urlencoded", &body);
        prop_assert_eq!(&json!(BTreeMap::from_iter(form_urlencoded::parse(request.body()))), &body);

        body["file"] = json!({ "filename": "é.bin", "base64": BASE64_STANDARD.encode(&file) });
        let mut expected = Vec::from_iter(fields.into_iter().map(|it| (it.0.into(), None, it.1.into())));
        expected.push(("file".into(), Some("é.bin".into()), file.into()));
        prop_assert_eq!(parts(send("multipart/form-data", &body)), expected);
    }
}
