//! A receipt's bytes: the one thing that is posted to the app, since no tool carries a file.

use axum::{
    Json,
    extract::{Multipart, Path, multipart::MultipartError},
    http::{StatusCode, header},
    response::IntoResponse,
};
use loggia_kit::{Digest, Outcome, Refusal, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::Page;
use crate::{
    EMPLOYEE,
    rules::clean_text,
    session::{no_such_receipt, readable_receipt},
    store::receipts::{self, Receipt, Upload},
};

pub const MAX_MEGABYTES: usize = 10;
pub const MAX_BYTES: usize = MAX_MEGABYTES << 20;
pub const MAX_FORM_BYTES: usize = MAX_BYTES + 16 * 1024;

/// Images that every browser shows. SVG is absent because it can hold script.
pub const SHOWN: [&str; 5] = ["image/jpeg", "image/png", "image/webp", "image/gif", "image/avif"];
const DOWNLOADED: [&str; 2] = ["application/pdf", "image/heif"];
pub const ACCEPT: &str = ".jpg,.jpeg,.png,.webp,.gif,.avif,.heic,.pdf";

pub async fn upload(page: Page, mut form: Multipart) -> Result<Json<Outcome>> {
    page.require_role(&[EMPLOYEE])?;
    let no_file = || Refusal::invalid_argument("file", "choose a file");
    let field = form.next_field().await.map_err(unreadable)?.ok_or_else(no_file)?;
    let name =
        clean_text(field.file_name().ok_or_else(no_file)?).chars().take(100).collect::<String>();
    let bytes = field.bytes().await.map_err(unreadable)?;
    if bytes.len() > MAX_BYTES {
        return Err(too_large().into());
    }
    let media_type = infer::get(&bytes).map(|kind| kind.mime_type());
    let Some(media_type) = media_type.filter(|it| SHOWN.contains(it) || DOWNLOADED.contains(it))
    else {
        let message = "A receipt is a PDF or an image (JPEG, PNG, WebP, GIF, AVIF or HEIC). \
                       This file's content is neither.";
        let status = StatusCode::UNSUPPORTED_MEDIA_TYPE;
        return Err(Refusal::new(status, "not_a_receipt", message).into());
    };
    let name = if name.is_empty() { "Receipt".into() } else { name };
    let sha256 = Digest::of_bytes(&bytes);

    let mut tx = page.write().await?;
    let upload = Upload { name, media_type, sha256, bytes: bytes.into() };
    let id = receipts::add(&mut tx, &page.who.sub, upload).await?;
    tx.pages_changed(&page.who.sub);
    tx.commit().await?;
    Ok(Json(Outcome::done(json!({ "receipt_id": id, "sha256": sha256 }))))
}

fn unreadable(error: MultipartError) -> Refusal {
    match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        _ => Refusal::new(StatusCode::BAD_REQUEST, "bad_request", error.body_text()),
    }
}

fn too_large() -> Refusal {
    let message = format!("A receipt is at most {MAX_MEGABYTES} MB.");
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "receipt_too_large", message)
}

/// Served so that even a crafted file runs nothing and has no origin.
pub async fn download(page: Page, Path(id): Path<String>) -> Result<impl IntoResponse> {
    let mut tx = page.read().await?;
    let receipt = readable_receipt(&mut tx, &page.who, &id).await?;
    let bytes = receipts::bytes(&mut tx, &id).await?.ok_or_else(no_such_receipt)?;
    let how = if SHOWN.contains(&&*receipt.media_type) { "inline" } else { "attachment" };
    let name = utf8_percent_encode(&file_name(&receipt), NON_ALPHANUMERIC).to_string();
    let headers = [
        (header::CONTENT_DISPOSITION, format!("{how}; filename*=UTF-8''{name}")),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".into()),
        (header::CONTENT_TYPE, receipt.media_type),
    ];
    Ok((headers, bytes))
}

/// The name that it was uploaded with, ending in an extension that fits its content.
fn file_name(Receipt { name, media_type, .. }: &Receipt) -> String {
    let extensions = match media_type.as_str() {
        "image/jpeg" => ["jpg", "jpeg"],
        "image/heif" => ["heic", "heif"],
        other => [other.rsplit('/').next().unwrap_or_default(); 2],
    };
    match name.rsplit_once('.') {
        Some((_, own)) if extensions.contains(&&*own.to_lowercase()) => name.clone(),
        _ => format!("{name}.{}", extensions[0]),
    }
}
