//! Inserts an element before anything in a document that could run, and changes no other byte.
//!
//! Only the document's opening is parsed and held. The rest streams through untouched.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use lol_html::{
    doc_text, doctype, element,
    send::{HtmlRewriter, Settings},
};

/// Past this much of comments, the element goes before them.
const MAX_OPENING_BYTES: usize = 256 * 1024;
const LONGEST_BOM: usize = 3;

/// How a document writes an ASCII character.
#[derive(Clone, Copy)]
enum Unit {
    Byte,
    Utf16Le,
    Utf16Be,
}

pub fn insert<S>(
    mut document: S,
    element: String,
    content_type: &str,
) -> impl Stream<Item = io::Result<Bytes>> + use<S>
where
    S: Stream<Item = io::Result<Bytes>> + Unpin,
{
    let declared = Unit::declared_in(content_type);
    let is_xml = content_type.contains("xhtml");
    let spliced = async move {
        let mut opening = Vec::new();
        while opening.len() < LONGEST_BOM && read(&mut document, &mut opening).await? {}
        let (bom, unit) = Unit::marked_in(&opening).unwrap_or((0, declared));

        let place = Arc::new(AtomicUsize::new(0));
        let mut parser = parser(&place, is_xml);
        let mut parsed = bom;
        loop {
            let ascii = unit.narrow(&opening[parsed..]);
            parsed += ascii.len() * unit.bytes();
            let is_settled = parser.write(&ascii).is_err() || opening.len() > MAX_OPENING_BYTES;
            if is_settled || !read(&mut document, &mut opening).await? {
                break;
            }
        }
        let at = bom + place.load(Relaxed) * unit.bytes();
        opening.splice(at..at, unit.widen(&element));
        io::Result::Ok(stream::iter([Ok(opening.into())]).chain(document))
    };
    stream::once(spliced).try_flatten()
}

/// Says whether there was more.
async fn read(
    document: &mut (impl Stream<Item = io::Result<Bytes>> + Unpin),
    into: &mut Vec<u8>,
) -> io::Result<bool> {
    Ok(document.try_next().await?.map(|chunk| into.extend(chunk)).is_some())
}

/// Moves `place` past the doctype and `<html>`, and stops with an error once it is just inside
/// `<head>`, or where that is implied.
fn parser(
    place: &Arc<AtomicUsize>,
    is_xml: bool,
) -> HtmlRewriter<'static, impl FnMut(&[u8]) + use<>> {
    let place = place.clone();
    let move_to = move |at: usize, is_final: bool| {
        place.store(at, Relaxed);
        if is_final { Err("found the place".into()) } else { Ok(()) }
    };
    let (at_doctype, at_element, at_text) = (move_to.clone(), move_to.clone(), move_to);
    let settings = Settings::new_send()
        .append_document_content_handler(doctype!(move |doctype| {
            at_doctype(doctype.source_location().bytes().end, false)
        }))
        .append_element_content_handler(element!("*", move |element| {
            let tag = element.source_location().bytes();
            match element.tag_name().as_str() {
                "html" => at_element(tag.end, false),
                "head" => at_element(tag.end, true),
                _ => at_element(tag.start, true),
            }
        }))
        .append_document_content_handler(doc_text!(move |text| {
            match text.as_str().find(|it: char| !it.is_ascii_whitespace()) {
                // In XML, what looks like text here is the rest of a doctype that declares entities.
                Some(at) if !is_xml => at_text(text.source_location().bytes().start + at, true),
                _ => Ok(()),
            }
        }));
    HtmlRewriter::new(settings, |_: &[u8]| {})
}

impl Unit {
    fn declared_in(content_type: &str) -> Self {
        match content_type.split_once("utf-16") {
            Some((_, rest)) if rest.starts_with("be") => Self::Utf16Be,
            Some(_) => Self::Utf16Le,
            None => Self::Byte,
        }
    }

    /// The length of the byte order mark, which overrules the header.
    fn marked_in(opening: &[u8]) -> Option<(usize, Self)> {
        match opening {
            [0xef, 0xbb, 0xbf, ..] => Some((3, Self::Byte)),
            [0xff, 0xfe, ..] => Some((2, Self::Utf16Le)),
            [0xfe, 0xff, ..] => Some((2, Self::Utf16Be)),
            _ => None,
        }
    }

    fn bytes(self) -> usize {
        if matches!(self, Self::Byte) { 1 } else { 2 }
    }

    /// One byte for each whole unit. Markup is ASCII and has no use for `~`, which stands for the rest.
    fn narrow(self, bytes: &[u8]) -> Vec<u8> {
        let ascii = |unit: &[u8]| match (self, unit) {
            (Self::Byte, [byte]) | (Self::Utf16Le, [byte, 0]) | (Self::Utf16Be, [0, byte])
                if byte.is_ascii() =>
            {
                *byte
            }
            _ => b'~',
        };
        bytes.chunks_exact(self.bytes()).map(ascii).collect()
    }

    fn widen(self, ascii: &str) -> Vec<u8> {
        match self {
            Self::Byte => ascii.into(),
            Self::Utf16Le => ascii.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => ascii.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn spliced(document: &[u8], chunk: usize, content_type: &str) -> Vec<u8> {
        let chunks: Vec<_> = document.chunks(chunk).map(Bytes::copy_from_slice).map(Ok).collect();
        let output = insert(stream::iter(chunks), "|".into(), content_type);
        output.try_collect::<Vec<_>>().await.unwrap().concat()
    }

    #[tokio::test]
    async fn the_element_comes_first_however_the_document_is_cut_or_encoded() {
        for expected in [
            "<!DOCTYPE html>\r\n<html lang=é><HEAD a='>'>|<script></script>",
            "\u{feff}<!doctype html><!-- <head> 漢 -->|<script>'<head>'</script><head>",
            "<?xml version='1.0'?><html>|<header></header>",
            "<!doctype html>|héllo<script></script>",
            "<html>|<body onload=go()>",
            "<!doctype html>\n |text",
            "<!doctype html>|",
            "|<é><head>",
            "<!doctype html><html>|<!-- never closed",
            "|<p title='never closed",
            "|",
        ] {
            let document = expected.replace('|', "");
            for (unit, kind) in [
                (Unit::Byte, "text/html"),
                (Unit::Utf16Le, "text/html; charset=utf-16"),
                (Unit::Utf16Be, "text/html; charset=utf-16be"),
            ] {
                for chunk in [1, 2, 7, 1000] {
                    let output = spliced(&unit.widen(&document), chunk, kind).await;
                    assert_eq!(output, unit.widen(expected), "{expected} as {kind} by {chunk}");
                }
            }
        }
    }

    #[tokio::test]
    async fn an_xml_doctype_stays_whole() {
        let expected = "<!DOCTYPE html [<!ENTITY nbsp '&#160;'>]><html><head>|</head></html>";
        let document = expected.replace('|', "");
        let output = spliced(document.as_bytes(), 7, "application/xhtml+xml").await;
        assert_eq!(output, expected.as_bytes());
    }

    #[tokio::test]
    async fn an_endless_opening_is_not_held() {
        let comment = stream::repeat(Bytes::from("<!--".repeat(1000))).map(Ok);
        let mut output = Box::pin(insert(comment, "|".into(), "text/html"));
        assert!(output.try_next().await.unwrap().unwrap().starts_with(b"|<!--"));
    }
}
