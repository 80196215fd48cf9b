//! Gets a document from its file or its app, and makes the tool list from it.

use std::{
    collections::{BTreeSet, HashMap},
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use axum::body::Body;
use http::{HeaderValue, Request, StatusCode, header};
use loggia_protocol::Digest;
use tokio::{
    sync::Semaphore,
    task::spawn_blocking,
    time::{Instant, timeout},
};

use super::{
    document::Document,
    operations::{Options, Reader},
    parse::{MAX_DOCUMENT_BYTES, too_large},
    request::Operation,
};
use crate::{
    apps::{App, upstream::read_decoded},
    config::{self, OpenApiConfig},
    tools::{
        ID_ARGUMENT, ToolCache, ToolSet, VettedTool,
        source::import::{self, LeftOut},
        trim::FIELDS_ARGUMENT,
    },
};

/// Of all the tools as JSON. NetBox's 1,124 take under 3 MiB.
const MAX_LIST_BYTES: usize = 8 << 20;
const FETCH_TIMEOUT: Duration = Duration::from_secs(30);
const SHORT_PAUSE: Duration = Duration::from_secs(1);
const USUAL_PAUSE: Duration = Duration::from_secs(5);
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// Some apps generate their document for each request, so the pause is this many times that long.
const PAUSE_PER_FETCH: u32 = 20;

/// Each takes a core, and up to the memory that `parse` allows.
static CONVERSIONS: Semaphore = Semaphore::const_new(2);

pub struct Loaded {
    pub tools: Arc<ToolSet>,
    /// The name of every operation in the document, offered or not.
    pub in_document: Vec<String>,
    pub(super) operations: HashMap<String, Arc<Operation>>,
}

impl Loaded {
    /// As rules name them.
    pub fn names(&self) -> BTreeSet<String> {
        self.tools.tools.iter().map(|(name, _)| name.to_string()).collect()
    }
}

/// Remembers the last version that it saw, usable or not, so that none is converted twice.
#[derive(Default)]
pub struct Loader {
    /// How long to wait before looking again.
    pub(super) pause: Duration,
    etag: Option<HeaderValue>,
    file_stamp: Option<FileStamp>,
    digest: Option<Digest>,
}

/// The inode, the length and the time of the last change.
type FileStamp = (u64, u64, i64, i64);

impl Loader {
    pub async fn load_if_changed(
        &mut self,
        app: &Arc<App>,
        config: &OpenApiConfig,
        cache: &Arc<ToolCache>,
    ) -> Result<Option<Loaded>, String> {
        let found = match &config.document {
            config::Document::Served(path) => {
                let began = Instant::now();
                let fetched = timeout(FETCH_TIMEOUT, self.fetch(app, config, path)).await;
                let least = if matches!(fetched, Ok(Ok(_))) { USUAL_PAUSE } else { SHORT_PAUSE };
                self.pause = (began.elapsed() * PAUSE_PER_FETCH).clamp(least, MAX_PAUSE);
                fetched.unwrap_or(Err("no answer came in time".into()))
            }
            config::Document::File { path, within } => {
                self.pause = SHORT_PAUSE;
                self.read(path.clone(), within.clone()).await.map_err(|cause| cause.to_string())
            }
        };
        let Some(bytes) = found? else { return Ok(None) };
        let digest = Some(Digest::of_bytes(&bytes));
        if std::mem::replace(&mut self.digest, digest) == digest {
            return Ok(None);
        }
        let permit = CONVERSIONS.acquire().await;
        let (app, config, cache) = (app.clone(), config.clone(), cache.clone());
        let converting = spawn_blocking(move || {
            let _permit = permit;
            convert(bytes, &app, &config, &cache)
        });
        converting.await.map_err(|cause| cause.to_string())?.map(Some)
    }

    async fn fetch(
        &mut self,
        app: &App,
        config: &OpenApiConfig,
        path: &str,
    ) -> Result<Option<Vec<u8>>, String> {
        // JSON is much quicker to parse, where an app offers both.
        let mut request = Request::get(path).header(header::ACCEPT, "application/json, */*;q=0.5");
        if let Some(etag) = &self.etag {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        let request = request.body(Body::empty()).map_err(|cause| cause.to_string())?;
        let response = import::send(app, &config.import, None, request).await;
        let (head, body) = response.map_err(|failure| failure.to_string())?.into_parts();
        match head.status {
            StatusCode::OK => {}
            StatusCode::NOT_MODIFIED if self.etag.is_some() => return Ok(None),
            status => return Err(format!("the app answers {status}")),
        }
        let bytes = read_decoded(&head.headers, body, MAX_DOCUMENT_BYTES, &Semaphore::new(1)).await;
        let bytes = bytes.map_err(|failure| failure.to_string())?.ok_or_else(too_large)?;
        self.etag = head.headers.get(header::ETAG).cloned();
        Ok(Some(bytes))
    }

    async fn read(
        &mut self,
        path: PathBuf,
        within: Option<PathBuf>,
    ) -> io::Result<Option<Vec<u8>>> {
        let known = self.file_stamp;
        let (stamp, bytes) =
            spawn_blocking(move || read(&path, within.as_deref(), known)).await??;
        self.file_stamp = Some(stamp);
        Ok(bytes)
    }
}

fn read(
    path: &Path,
    within: Option<&Path>,
    known: Option<FileStamp>,
) -> io::Result<(FileStamp, Option<Vec<u8>>)> {
    let path = path.canonicalize()?;
    if let Some(folder) = within
        && !path.starts_with(folder.canonicalize()?)
    {
        return Err(io::Error::other("a link leads out of the team's folder"));
    }
    let metadata = fs::metadata(&path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let stamp = (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec());
    if known == Some(stamp) {
        return Ok((stamp, None));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok((stamp, Some(bytes)))
}

fn convert(
    bytes: Vec<u8>,
    app: &App,
    config: &OpenApiConfig,
    cache: &ToolCache,
) -> Result<Loaded, String> {
    let import = &config.import;
    let configured = import.headers.keys().map(ToString::to_string);
    let own_headers = Vec::from_iter(app.config.claim_headers.keys().cloned().chain(configured));
    let options = Options {
        base_path: config.base_path.as_deref(),
        keep_slashes: &config.keep_slashes,
        own_headers: &own_headers,
        own_arguments: &[ID_ARGUMENT, FIELDS_ARGUMENT],
    };
    let document = Document::parse(&bytes)?;
    drop(bytes);
    let (mut reader, found) = Reader::new(&document, &options)?;
    let mut operations = HashMap::new();
    // What holds an id back holds back each operation that shares it.
    let is_excluded = |id: &str| import.exclude.iter().any(|glob| glob.matches(id));
    let wanted = found.iter().filter(|it| import.offers(&it.name) && !is_excluded(&it.id));
    let tools = wanted.map(|found| {
        let left_out = |reason| LeftOut { name: found.name.clone(), reason };
        let (mut tool, operation) = reader.read(found).map_err(left_out)?;
        let hints = &mut tool.annotations;
        hints.read_only_hint = import.reads_only(&found.id, hints.read_only_hint);
        operations.insert(tool.name.clone(), Arc::new(operation));
        Ok(tool)
    });
    let descriptors = import::descriptors(import, tools);
    document.spend(0)?;
    if descriptors.bytes() > MAX_LIST_BYTES {
        return Err(format!(
            "its tools expand past {} MiB; include fewer operations",
            MAX_LIST_BYTES >> 20
        ));
    }
    let in_document = found.into_iter().map(|it| it.name).collect();
    // Vetting then reuses the document's memory.
    drop(document);
    let tools = cache.imported_list(None, descriptors, VettedTool::parse_generated);
    Ok(Loaded { tools: tools.map_err(|failure| failure.to_string())?, operations, in_document })
}
