use std::{
    env, fs,
    os::unix::{fs::chown, process::CommandExt},
    path::PathBuf,
    process::Command,
};

use loggia_tests::{Browser, Port, Process, Stack, Tab, button, eventually_eq, http};
use nix::unistd::{User, geteuid};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::approval::{dialog::DIALOG, id_in, naming};

const SETTINGS: &str = "
[server]
HTTP_ADDR = 127.0.0.1
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[service]
ENABLE_REVERSE_PROXY_AUTHENTICATION = true
ENABLE_REVERSE_PROXY_AUTHENTICATION_API = true
ENABLE_REVERSE_PROXY_AUTO_REGISTRATION = true
[cron.update_checker]
ENABLED = false
";

pub struct Gitea {
    pub port: Port,
    _process: Process,
    _folder: TempDir,
}

impl Gitea {
    pub async fn start() -> Self {
        Self::with("").await
    }

    /// `more` is added to its app.ini.
    pub async fn with(more: &str) -> Self {
        let program = PathBuf::from(env::var_os("GITEA").expect("tests/field sets GITEA"));
        let (port, folder) = (Port::reserve(), TempDir::new().unwrap());
        let settings = folder.path().join("app.ini");
        fs::write(&settings, [SETTINGS, more].concat()).unwrap();
        let mut command = Command::new(&program);
        command.args(["web", "--port", &port.number().to_string(), "--config"]).arg(&settings);
        command
            .arg("--work-path")
            .arg(folder.path())
            .current_dir(&folder)
            .env("HOME", folder.path());
        if geteuid().is_root() {
            let nobody = User::from_name("nobody").unwrap().unwrap();
            let (uid, gid) = (nobody.uid.as_raw(), nobody.gid.as_raw());
            for path in [folder.path(), &settings] {
                chown(path, Some(uid), Some(gid)).unwrap();
            }
            command.uid(uid).gid(gid).env("USER", "nobody");
        }
        Self { _process: Process::serve(command, &port).await, port, _folder: folder }
    }

    async fn status_of(&self, path: &str) -> u16 {
        let request = http().get(self.port.url() + path).header("X-WEBAUTH-USER", "chen");
        request.send().await.unwrap().status().as_u16()
    }
}

/// There are too many tools to register, so the agent reaches them through `call_tool`.
async fn call(tab: &Tab, name: &str, input: Value) -> Value {
    tab.call("call_tool", json!({ "tool": format!("git_{name}"), "input": input })).await
}

async fn data(tab: &Tab, name: &str, input: Value) -> Value {
    let mut result = call(tab, name, input).await;
    assert_eq!(result["ok"], true, "{name}: {result}");
    result["data"].take()
}

#[tokio::test]
#[ignore = "needs Gitea: run tests/field"]
async fn an_agent_works_in_gitea_as_the_person_with_config_alone() {
    let gitea = Gitea::start().await;
    let stack = Stack::gateway(&format!(
        r#"[apps.git]
        upstream = "{}"
        roles = ["employee"]
        claim_headers = {{ X-WEBAUTH-USER = "username" }}
        tools = "openapi"
        [apps.git.openapi]
        document = "/swagger.v1.json"
        include = ["*"]
        unattended = ["createCurrentUserRepo", "issueCreateIssue*", "repoCreateFile"]"#,
        gitea.port.url()
    ))
    .await;
    let doctor = stack.run(&["doctor", "--json"]).await;
    let report: Value = serde_json::from_str(&doctor.output).expect(&doctor.output);
    assert_eq!((&report["ok"], &report["apps"][0]["tools"]), (&json!(true), &json!(467)));

    let browser = Browser::start().await;
    let chen = stack.open_as(&browser, "chen", "/").await;
    let patel = stack.open_as(&browser.new_profile().await, "patel", "/").await;
    for tab in [&chen, &patel] {
        tab.wait_for_tool("find_tools").await;
    }
    eventually_eq("the agent to find the tool", true, async || {
        let found = chen.call("find_tools", json!({ "query": "create an issue" })).await;
        found.to_string().contains("\"git_issueCreateIssue\"")
    })
    .await;

    let repo = json!({ "owner": "chen", "repo": "plans" });
    let with = |more: Value| -> Value {
        [&repo, &more].into_iter().flat_map(|it| it.as_object().unwrap().clone()).collect()
    };
    let private = json!({ "body": { "name": "plans", "private": true, "auto_init": true } });
    data(&chen, "createCurrentUserRepo", private).await;
    let issue =
        data(&chen, "issueCreateIssue", with(json!({ "body": { "title": "Café & co" } }))).await;
    assert_eq!(issue["user"]["login"], "chen");
    let issues = data(&chen, "issueListIssues", with(json!({ "state": "open" }))).await;
    assert_eq!(issues[0]["title"], "Café & co");
    let hidden = call(&patel, "issueListIssues", repo.clone()).await;
    assert_eq!((&hidden["code"], &hidden["data"]["status"]), (&json!("app_refused"), &json!(404)));

    let file = json!({ "attachment": { "filename": "notes.txt", "text": "Hello" } });
    let attached = with(json!({ "index": 1, "body": file }));
    assert_eq!(data(&chen, "issueCreateIssueAttachment", attached).await["size"], 5);
    let nested = with(json!({ "filepath": "docs/a b.md", "body": { "content": "SGk=" } }));
    data(&chen, "repoCreateFile", nested).await;
    let raw = data(&chen, "repoGetRawFile", with(json!({ "filepath": "docs/a b.md" }))).await;
    assert_eq!(raw["text"], "Hi");

    let id = id_in(&call(&chen, "repoDelete", repo.clone()).await);
    chen.wait_for_text("DELETE /api/v1/repos/chen/plans").await;
    assert!(chen.text_of(DIALOG).await.contains("Delete a repository"));
    assert_eq!(gitea.status_of("/api/v1/repos/chen/plans").await, 200);
    chen.click(button("Approve")).await;
    chen.wait_for_text("Approved, not yet run").await;
    data(&chen, "repoDelete", naming(&id, repo.clone())).await;
    assert_eq!(gitea.status_of("/api/v1/repos/chen/plans").await, 404);
}

/// Model-labelled: a request, and the operations that would serve it.
const REQUESTS: [(&str, &str); 20] = [
    ("report a bug", "issueCreateIssue"),
    ("show the open issues in this repo", "issueListIssues issueSearchIssues"),
    ("comment on an issue", "issueCreateComment"),
    ("close an issue", "issueEditIssue"),
    ("open a pull request", "repoCreatePullRequest"),
    ("merge the pull request", "repoMergePullRequest"),
    ("make a new repository", "createCurrentUserRepo createOrgRepo adminCreateRepo"),
    ("delete a repository", "repoDelete"),
    ("fork this project", "createFork"),
    ("which branches are there", "repoListBranches"),
    (
        "read a file from the repo",
        "repoGetContents repoGetRawFile repoGetContentsExt repoGetRawFileOrLFS",
    ),
    ("add a label to an issue", "issueAddLabel"),
    ("publish a release", "repoCreateRelease"),
    ("add my ssh key", "userCurrentPostKey"),
    ("star a repo", "userCurrentPutStar"),
    ("add someone to a team", "orgAddTeamMember"),
    ("my unread notifications", "notifyGetList notifyNewAvailable"),
    ("recent commits", "repoGetAllCommits"),
    ("ask someone to review my pull request", "repoCreatePullReviewRequests"),
    ("log time on an issue", "issueAddTime"),
];

#[tokio::test]
#[ignore = "needs Gitea: run tests/field"]
async fn requests_in_people_s_words_find_their_operations() {
    let gitea = Gitea::start().await;
    let stack = Stack::gateway(&format!(
        "[apps.git]\nupstream = '{}'\nroles = ['employee']\ntools = 'openapi'\n\
         openapi = {{ document = '/swagger.v1.json', include = ['*'] }}",
        gitea.port.url()
    ))
    .await;
    let chen = stack.client("chen").await;
    eventually_eq("the tools", 467, async || chen.tools("git_").await.len()).await;
    let (mut first, mut described) = (0, 0);
    for (query, wanted) in REQUESTS {
        let found = chen.call_ok("find_tools", json!({ "query": query })).await;
        let is_wanted =
            |tool: &Value| wanted.split(' ').any(|it| tool["name"] == format!("git_{it}"));
        let rank = found["tools"].as_array().unwrap().iter().position(is_wanted);
        first += usize::from(rank == Some(0));
        described += usize::from(rank.is_some());
    }
    println!("of {}: {first} first, {described} among those described", REQUESTS.len());
    assert!(first >= 9 && described >= 18, "{first} first, {described} described");
}
