//! The pipeline's races, against an app whose answers the test holds back.

use std::pin::pin;

use axum::{
    Json, Router,
    routing::{get, post},
};
use futures_util::FutureExt;
use serde_json::json;
use tokio::{
    net::TcpListener,
    sync::{Mutex, mpsc, oneshot},
};

use super::*;
use crate::apps::testing::shop_at;

struct Fixture {
    pipeline: Arc<Pipeline>,
    catalog: Arc<Catalog>,
    database: Database,
    session: Arc<Session>,
    /// Each call that has reached the app, as the way to answer it.
    arrivals: Mutex<mpsc::UnboundedReceiver<oneshot::Sender<&'static str>>>,
    _folder: tempfile::TempDir,
}

fn pipeline(database: &Database) -> Arc<Pipeline> {
    let approvals = Approvals::new(database.clone(), Arc::default());
    let audit = Audit::start(database.clone());
    Pipeline::new(database, audit.into(), approvals.into(), TaskTracker::new()).into()
}

impl Fixture {
    async fn new() -> Self {
        let tool = |name: &str| {
            let (schema, hints) =
                (json!({ "type": "object" }), json!({ "readOnlyHint": name == "read" }));
            json!({ "name": name, "description": "A tool.", "inputSchema": schema, "annotations": hints })
        };
        let (arrived, arrivals) = mpsc::unbounded_channel();
        let hold = async move || {
            let (answer, answered) = oneshot::channel();
            arrived.send(answer).unwrap();
            Json(json!({ "result": { "ok": true, "data": answered.await.ok() } }))
        };
        let app = Router::new()
            .route("/_loggia/tools", get(Json(json!({ "tools": [tool("read"), tool("write")] }))))
            .route("/_loggia/tools/{name}", post(hold));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (registry, database, _folder) = shop_at(listener.local_addr().unwrap()).await;
        tokio::spawn(axum::serve(listener, app).into_future());
        Self {
            pipeline: pipeline(&database),
            catalog: Catalog::new(&registry, None, &Arc::default(), &database).into(),
            session: Session::of_employee("1", "chen"),
            arrivals: arrivals.into(),
            database,
            _folder,
        }
    }

    /// Always with the same idempotency key.
    async fn request(&self, tool: &str) -> Call {
        let deadline = Instant::now() + CALL_TIMEOUT;
        Call {
            session: Some(self.session.clone()),
            connection: None,
            tool: ToolName::new("shop", tool),
            arguments: json!({}),
            frames: Frames::default(),
            caller: Caller::Agent,
            context: None,
            idempotency_key: Some("key".into()),
            trace: None,
            deadline,
            permit: self.pipeline.admission.admit(None, "shop", 0, deadline).await.unwrap(),
        }
    }

    /// The result's data, or its code.
    async fn send(&self, pipeline: &Arc<Pipeline>, call: Call) -> String {
        let answer = pipeline.call(self.catalog.clone(), call.into()).await;
        let result = answer.map_or_else(|it| json!({ "code": it.code() }), |it| json!(it.result));
        result["code"].as_str().or(result["data"].as_str()).unwrap().into()
    }

    async fn call(&self, tool: &str) -> String {
        self.send(&self.pipeline, self.request(tool).await).await
    }

    async fn arrival(&self) -> oneshot::Sender<&'static str> {
        self.arrivals.lock().await.recv().await.unwrap()
    }

    /// Starts a call, and hangs up once the app has it.
    async fn hang_up(&self, tool: &str) -> oneshot::Sender<&'static str> {
        tokio::select! {
            answer = self.arrival() => answer,
            early = self.call(tool) => panic!("{early}"),
        }
    }

    /// Checks that no other call reached the app, and gives each entry's kind and outcome.
    async fn log(&self) -> Vec<String> {
        self.pipeline.tasks.close();
        self.pipeline.tasks.wait().await;
        self.pipeline.audit.close().await;
        crate::audit::catch_up(&self.database).await.unwrap();
        assert!(self.arrivals.lock().await.is_empty());
        let query = sqlx::query_scalar::<_, String>("SELECT entry FROM audit ORDER BY seq");
        let entries = query.fetch_all(self.database.readers()).await.unwrap().into_iter();
        let entries = entries.map(|text| serde_json::from_str::<Value>(&text).unwrap());
        entries.map(|it| format!("{} {}", it["kind"], it["outcome"]).replace('"', "")).collect()
    }
}

#[tokio::test]
async fn attempts_that_cross_run_once_and_share_the_answer() {
    let it = Fixture::new().await;
    let answering = async { it.arrival().await.send("first").unwrap() };
    let (one, other, ()) = tokio::join!(it.call("write"), it.call("write"), answering);
    assert_eq!([one, other], ["first"; 2]);
    assert_eq!(it.log().await, ["intent forwarding", "call ok", "repeat ok"]);
}

#[tokio::test]
async fn a_changing_call_outlives_its_caller_and_a_retry_gets_its_answer() {
    let it = Fixture::new().await;
    it.hang_up("write").await.send("done").unwrap();
    assert_eq!(it.call("write").await, "done");
    assert_eq!(it.log().await, ["intent forwarding", "call ok", "repeat ok"]);
}

#[tokio::test]
async fn a_read_ends_with_its_caller_and_is_still_recorded() {
    let it = Fixture::new().await;
    let _unanswered = it.hang_up("read").await;
    assert_eq!(it.log().await, ["call abandoned"]);
}

#[tokio::test]
async fn a_retry_that_cannot_have_the_answer_is_not_sent() {
    let it = Fixture::new().await;
    let answer = it.hang_up("write").await;
    let impatient = Call { deadline: Instant::now(), ..it.request("write").await };
    assert_eq!(it.send(&it.pipeline, impatient).await, "outcome_unknown");
    let other_gateway = pipeline(&it.database);
    assert_eq!(it.send(&other_gateway, it.request("write").await).await, "outcome_unknown");
    for gateway in [&it.pipeline, &other_gateway] {
        let other_call = Call { arguments: json!({ "n": 2 }), ..it.request("write").await };
        assert_eq!(it.send(gateway, other_call).await, "idempotency_key_reused");
    }
    answer.send("done").unwrap();
    assert_eq!(it.log().await.iter().filter(|entry| entry.starts_with("intent")).count(), 1);
}

#[tokio::test]
async fn large_calls_wait_only_for_their_own_person_s_calls_to_that_app() {
    let (admission, later) = (Admission::default(), Instant::now() + CALL_TIMEOUT);
    let [chen, other_tab, dana] = [("1", "chen"), ("2", "chen"), ("3", "dana")]
        .map(|(id, sub)| Session::of_employee(id, sub));
    let admit = |session, deadline| admission.admit(Some(session), "shop", 1 << 18, deadline);
    let (first, _second) = (admit(&chen, later).await.unwrap(), admit(&chen, later).await.unwrap());
    assert_eq!(admit(&chen, Instant::now()).await.err().unwrap().code, "too_many_calls");
    assert!(admit(&dana, later).now_or_never().unwrap().is_ok());
    assert!(admission.admit(Some(&chen), "wiki", 1 << 18, later).now_or_never().unwrap().is_ok());
    let mut waiting = pin!(admit(&other_tab, later));
    assert!(waiting.as_mut().now_or_never().is_none());
    drop(first);
    assert!(waiting.await.is_ok());
}

#[tokio::test]
async fn calls_that_wait_for_a_tab_leave_room_for_its_calls_and_results() {
    let (admission, later) = (Admission::default(), Instant::now() + CALL_TIMEOUT);
    let chen = Session::of_employee("1", "chen");
    let admit = || admission.admit_tab_call(&chen, 100, later);
    let waiting =
        Vec::from_iter(std::iter::from_fn(|| tokio::task::unconstrained(admit()).now_or_never()));
    assert_eq!(waiting.len(), 88);
    let _call = admission.admit(Some(&chen), "shop", 100, Instant::now()).await.unwrap();
    assert!(admission.admit_text(&chen, 16 << 20, Instant::now()).await.is_ok());
}
