//! A document, with the bridge put into it.

use std::cell::RefCell;

use bytes::Bytes;
use futures_util::{FutureExt, TryStreamExt, stream};
use lol_html::{HtmlRewriter, Settings, doc_text, doctype, element};

use crate::proxy::inject::splice;

const BRIDGE: &str = "<bridge-1>";

pub fn check(input: &[u8]) -> Option<()> {
    let document = String::from_utf8_lossy(input);
    let output = String::from_utf8(spliced(document.as_bytes(), usize::MAX, "text/html")).unwrap();
    let (before, after) = output.split_once(BRIDGE).filter(|_| !document.contains(BRIDGE))?;
    assert_eq!([before, after].concat(), document);

    let (own, mut read) = (tokens(&document)?, tokens(&output)?);
    let at = read.iter().position(|it| it == BRIDGE).expect("the bridge is an element");
    read.remove(at);
    assert_eq!(read, own, "the document reads differently as {output:?}");
    let is_harmless = |token: &String| ["doctype", "<html>", "<head>"].contains(&&**token);
    assert!(read[..at].iter().all(is_harmless), "the bridge is late in {output:?}");
    assert!(at > 0 || own.first().is_none_or(|it| it != "doctype"), "{output:?} has quirks");

    let chunk = 1 + input.len() % 7;
    assert_eq!(String::from_utf8_lossy(&spliced(document.as_bytes(), chunk, "text/html")), output);
    let wide = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_be_bytes));
    if !document.starts_with('\u{fffe}') {
        assert!(spliced(&wide(&document), 3 * chunk, "charset=utf-16be") == wide(&output));
    }
    Some(())
}

fn spliced(document: &[u8], chunk: usize, content_type: &str) -> Vec<u8> {
    let chunks = document.chunks(chunk).map(Bytes::copy_from_slice).map(Ok);
    let output = splice::insert(stream::iter(chunks), BRIDGE.into(), content_type);
    output.try_collect::<Vec<_>>().now_or_never().unwrap().unwrap().concat()
}

/// The doctypes, start tags and visible characters of the whole document.
fn tokens(document: &str) -> Option<Vec<String>> {
    let document = document.strip_prefix('\u{feff}').unwrap_or(document);
    let tokens = RefCell::new(Vec::new());
    let settings = Settings::new()
        .append_element_content_handler(element!("*", |element| {
            tokens.borrow_mut().push(format!("<{}>", element.tag_name()));
            Ok(())
        }))
        .append_document_content_handler(doctype!(|doctype| {
            let is_closed = document[..doctype.source_location().bytes().end].ends_with('>');
            tokens.borrow_mut().extend(is_closed.then(|| "doctype".into()));
            Ok(())
        }))
        .append_document_content_handler(doc_text!(|text| {
            let visible = text.as_str().chars().filter(|it| !it.is_ascii_whitespace());
            tokens.borrow_mut().extend(visible.map(String::from));
            Ok(())
        }));
    let mut parser = HtmlRewriter::new(settings, |_: &[u8]| {});
    parser.write(document.as_bytes()).ok()?;
    parser.end().ok()?;
    Some(tokens.take())
}
