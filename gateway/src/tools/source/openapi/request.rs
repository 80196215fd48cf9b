//! The HTTP request that a call makes, and what a person reads of it before approving.

use std::{borrow::Cow, sync::Arc};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, header};
use loggia_protocol::{Refusal, Review};
use serde_json::Value;

use super::{
    body::{BODY, Body},
    document::entries,
    input::FullSchema,
    parameter::{Location, Parameter},
    path::{self, Routes, Template},
    reserved::{Reserved, field_key},
    style::{check_count, each, percent_encoded, plain, verbatim},
    text::shorten,
};

/// The dialog shows the exact arguments below these.
const MAX_FACTS: usize = 12;
const MAX_FACT_CHARS: usize = 200;

/// What the operations of one document share.
pub struct Api {
    pub routes: Routes,
    pub reserved: Reserved,
    pub keep_slashes: Vec<String>,
}

pub struct Operation {
    pub(super) method: Method,
    pub(super) template: Template,
    pub(super) parameters: Vec<Parameter>,
    pub(super) body: Option<Body>,
    pub(super) full_schema: Option<FullSchema>,
    pub(super) accept: HeaderValue,
    pub(super) title: String,
    pub(super) details: String,
    pub(super) api: Arc<Api>,
}

impl Operation {
    /// The request has a path and no host. Nothing here relies on the schema, which may have been
    /// cut down.
    pub fn request(&self, arguments: &Value) -> Result<Request<Bytes>, Refusal> {
        self.full_schema.as_ref().map_or(Ok(()), |it| it.check(arguments))?;
        let mut headers = HeaderMap::new();
        let mut query =
            Vec::from_iter(Some(self.template.query.clone()).filter(|it| !it.is_empty()));
        let mut content = Vec::new();
        for (argument, value) in entries(arguments) {
            let invalid = |problem: String| Refusal::invalid_argument(argument, problem);
            if let Some(body) = self.body.as_ref().filter(|_| argument == BODY) {
                if !value.is_null() || body.is_required {
                    let (kind, bytes) = body.write(value, &self.api.reserved).map_err(invalid)?;
                    headers.extend(kind.parse().ok().map(|kind| (header::CONTENT_TYPE, kind)));
                    content = bytes;
                }
                continue;
            }
            let parameter = self.parameters.iter().find(|it| it.argument == argument);
            let parameter = parameter.ok_or_else(|| invalid("there is no such field".into()))?;
            match parameter.location {
                Location::Query => query.extend(self.query(parameter, value).map_err(invalid)?),
                Location::Header => headers.extend(header(parameter, value).map_err(invalid)?),
                Location::Path => {}
            }
        }
        headers.insert(header::ACCEPT, self.accept.clone());
        if !content.is_empty() || matches!(self.method, Method::POST | Method::PUT | Method::PATCH)
        {
            headers.insert(header::CONTENT_LENGTH, content.len().into());
        }

        let mut target = self.path(arguments)?;
        if !query.is_empty() {
            target = format!("{target}?{}", query.join("&"));
        }
        let mut request = Request::new(content.into());
        *request.uri_mut() = target
            .try_into()
            .map_err(|_| Refusal::invalid_argument("arguments", "they are too long for a URL"))?;
        *request.method_mut() = self.method.clone();
        *request.headers_mut() = headers;
        Ok(request)
    }

    /// Refuses what `request` would, so that nobody is asked to approve it.
    pub fn review(&self, arguments: &Value) -> Result<Review, Refusal> {
        let request = self.request(arguments)?;
        let line = format!("{} {}", self.method, request.uri().path());
        let review = Review::new(&self.title, &self.details).with_fact("Request", line);
        let facts = entries(arguments).flat_map(|(name, value)| match value {
            Value::Object(fields) if name == BODY => {
                fields.iter().map(|(field, value)| (format!("{BODY}.{field}"), value)).collect()
            }
            _ => vec![(name.to_owned(), value)],
        });
        let facts: Vec<_> = facts.collect();
        let review = facts.iter().take(MAX_FACTS).fold(review, |review, (label, value)| {
            review.with_fact(shorten(label, 60), shorten(&readable(value), MAX_FACT_CHARS))
        });
        Ok(match facts.len().saturating_sub(MAX_FACTS) {
            0 => review,
            more => review.with_fact("And", format!("{more} more, in the exact call below")),
        })
    }

    fn path(&self, arguments: &Value) -> Result<String, Refusal> {
        let in_path = || self.parameters.iter().filter(|it| it.location == Location::Path);
        let path = self.template.fill(|variable| {
            let parameter = in_path().find(|it| it.name == variable);
            let parameter = parameter.expect("every variable has a parameter");
            self.segment(parameter, &arguments[&parameter.argument])
                .map_err(|problem| Refusal::invalid_argument(&parameter.argument, problem))
        })?;
        // Values that are harmless alone can be joined by the template into what is not.
        if let Some(last) = in_path().next_back()
            && (crate::base::path::check(&path).is_err()
                || self.api.routes.has_rival(&self.method, &self.template, &path))
        {
            let problem =
                format!("the path would be {}, which is not this operation's", shorten(&path, 200));
            return Err(Refusal::invalid_argument(&last.argument, problem));
        }
        Ok(path)
    }

    fn segment(&self, parameter: &Parameter, value: &Value) -> Result<String, String> {
        if each(value).all(|item| plain(item).is_empty()) {
            return Err("it is part of the path, and cannot be empty".into());
        }
        let text = parameter.style.text(&parameter.name, value, percent_encoded)?;
        path::check_value(&text)?;
        if !self.api.keep_slashes.contains(&parameter.name) {
            return Ok(text);
        }
        match text.split("%2F").any(str::is_empty) {
            true => Err("a slash must have a name on each side".into()),
            false => Ok(text.replace("%2F", "/")),
        }
    }

    fn query(&self, parameter: &Parameter, value: &Value) -> Result<Vec<String>, String> {
        check_count(value)?;
        let fields = parameter.style.fields(&parameter.name, value, percent_encoded)?;
        let pair = |(name, text): (String, String)| {
            // An exploded object's keys become parameters of their own.
            let is_own = name
                .strip_prefix(&parameter.name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('['));
            if !is_own && self.is_taken(&name) {
                return Err(format!(
                    "its key `{}` would set another parameter",
                    shorten(&name, 60)
                ));
            }
            Ok(format!("{}={text}", percent_encoded(&name)))
        };
        fields.into_iter().map(pair).collect()
    }

    fn is_taken(&self, name: &str) -> bool {
        let fixed = self.template.query.split('&').filter_map(|pair| pair.split('=').next());
        let declared = self.parameters.iter().map(|parameter| parameter.name.as_str());
        let key = field_key(name);
        self.api.reserved.has_query(name) || declared.chain(fixed).any(|it| field_key(it) == key)
    }
}

fn header(
    parameter: &Parameter,
    value: &Value,
) -> Result<Option<(HeaderName, HeaderValue)>, String> {
    if value.is_null() {
        return Ok(None);
    }
    let text = parameter.style.text(&parameter.name, value, verbatim)?;
    match (parameter.name.parse(), text.parse()) {
        (Ok(name), Ok(value)) if text.is_ascii() => Ok(Some((name, value))),
        _ => Err("it is sent as a header, so it must be one line of ASCII".into()),
    }
}

fn readable(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) if !text.trim().is_empty() => text.into(),
        other => other.to_string().into(),
    }
}
