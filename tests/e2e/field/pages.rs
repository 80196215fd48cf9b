//! A person works in each app through the page, with the settings of docs/recipes.md.

use std::{env, fs, path::Path, process::Command};

use loggia_tests::{Browser, Frame, Port, Process, Stack, Tab, button, eventually, link};
use serde_json::json;
use tempfile::TempDir;

use super::gitea::Gitea;
use crate::frames::wait_for_hints;

const SHIFT: u8 = 8;

/// A program from the folder that `tests/field` has filled, with `home` as its only place to write.
fn editor(name: &str, home: &Path) -> Command {
    let folder = env::var("EDITORS").expect("tests/field sets EDITORS");
    let mut command = Command::new(format!("{folder}/bin/{name}"));
    command.env_clear().env("PATH", format!("{folder}/bin:/usr/bin:/bin")).env("HOME", home);
    command.current_dir(home);
    command
}

async fn press(tab: &Tab, modifiers: u8, code: &str, number: u8) {
    for step in ["rawKeyDown", "keyUp"] {
        let event = json!({"type": step, "modifiers": modifiers, "code": code, "key": code, "windowsVirtualKeyCode": number});
        tab.send("Input.dispatchKeyEvent", event).await;
    }
}

async fn type_text(tab: &Tab, text: &str) {
    tab.send("Input.insertText", json!({ "text": text })).await;
}

async fn wait_for_file(file: &Path, wanted: &str) {
    eventually(&format!("{file:?} to have {wanted:?}"), async || {
        let text = fs::read_to_string(file).map_err(|cause| cause.to_string())?;
        if text.contains(wanted) { Ok(()) } else { Err(text) }
    })
    .await;
}

async fn wait_for_address(tab: &Tab, path: &str) {
    tab.wait_for(&format!("location.pathname === '{path}'")).await;
}

/// The app's own frame, and not one inside it.
async fn outermost(tab: &Tab) -> Frame {
    eventually("the app's frame", async || {
        for frame in tab.frames() {
            if frame.try_eval("parent === top && origin !== location.ancestorOrigins[0]").await?
                == true
            {
                return Ok(frame);
            }
        }
        Err("there is none".into())
    })
    .await
}

#[tokio::test]
#[ignore = "needs Gitea: run tests/field"]
async fn a_person_files_an_issue_in_gitea_and_reloads_and_downloads() {
    let gitea = Gitea::with("[server]\nPUBLIC_URL_DETECTION = auto").await;
    let stack = Stack::gateway(&format!(
        "[apps.git]\nupstream = '{}'\nroles = ['employee']\n\
         claim_headers = {{ X-WEBAUTH-USER = 'username' }}",
        gitea.port.url()
    ))
    .await;
    let browser = Browser::start().await;
    let downloads = TempDir::new().unwrap();
    let saving = json!({"behavior": "allow", "downloadPath": downloads.path()});
    browser.send("Browser.setDownloadBehavior", saving).await;
    let tab = stack.open_as(&browser, "chen", "/apps/git/repo/create").await;

    let git = tab.app("git").await;
    git.fill("#repo_name", "plans").await;
    git.click("#auto-init label").await;
    git.click(button("Create Repository")).await;
    wait_for_address(&tab, "/apps/git/chen/plans").await;
    git.click("a[href='/chen/plans/issues']").await;
    git.click(link("New Issue")).await;
    git.fill("#issue_title", "Paint the loggia").await;
    git.fill("textarea[name=content]", "Ask <mailto:painter@example.invalid>").await;
    git.click(button("Create Issue")).await;
    wait_for_address(&tab, "/apps/git/chen/plans/issues/1").await;

    tab.reload().await;
    let git = tab.app("git").await;
    git.wait_for_text("Paint the loggia").await;
    tab.wait_for("document.title.includes('Paint the loggia')").await;
    git.eval("window.stayed = true").await;
    git.click("a[href^='mailto:']").await;
    git.eval("location = '/chen/plans/archive/main.zip'").await;
    eventually("the archive", async || {
        let names =
            Vec::from_iter(fs::read_dir(&downloads).unwrap().map(|it| it.unwrap().file_name()));
        if names == ["plans-main.zip"] { Ok(()) } else { Err(format!("{names:?}")) }
    })
    .await;
    assert_eq!(git.eval("window.stayed").await, true);

    git.click("a[href='/chen/plans/issues']").await;
    wait_for_address(&tab, "/apps/git/chen/plans/issues").await;
    tab.back().await;
    git.wait_for("location.pathname.endsWith('/issues/1')").await;
    wait_for_hints(&stack, "git", &[]).await;
}

#[tokio::test]
#[ignore = "needs JupyterLab: run tests/field"]
async fn a_person_runs_and_saves_a_notebook_in_jupyterlab() {
    let (home, port) = (TempDir::new().unwrap(), Port::reserve());
    let mut command = editor("jupyter-lab", home.path());
    command.args(["--no-browser", "--allow-root", "--ip=127.0.0.1", "--IdentityProvider.token="]);
    command.args(["--ServerApp.allow_remote_access=True", "--ServerApp.trust_xheaders=True"]);
    command.args(["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]);
    command.arg("--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate");
    command.arg(format!("--port={}", port.number()));
    let _jupyter = Process::serve(command, &port).await;
    let stack = Stack::gateway(&format!(
        "[apps.lab]\nupstream = '{}'\nroles = ['employee']\nallow = ['clipboard-read']",
        port.url()
    ))
    .await;
    let browser = Browser::start().await;
    let tab = stack.open_as(&browser, "chen", "/apps/lab/").await;

    let lab = tab.app("lab").await;
    lab.click(".jp-LauncherCard[data-category=Notebook]").await;
    lab.wait_for_text("| Idle").await;
    lab.click(".jp-Notebook .cm-content").await;
    type_text(&tab, "print('answer', 6 * 7)").await;
    press(&tab, SHIFT, "Enter", 13).await;
    lab.wait_for_text("answer 42").await;
    lab.click("[data-command='docmanager:save']").await;
    lab.click(".jp-Dialog-button.jp-mod-accept").await;
    wait_for_file(&home.path().join("Untitled.ipynb"), "answer 42").await;

    wait_for_address(&tab, "/apps/lab/lab/tree/Untitled.ipynb").await;
    let address = tab.url().await;
    // A private profile loses its cookies with its last window.
    let second = browser.open("about:blank").await;
    tab.close().await;
    second.goto(&address).await;
    second.app("lab").await.wait_for_text("answer 42").await;
    wait_for_hints(&stack, "lab", &[]).await;
}

#[tokio::test]
#[ignore = "needs code-server: run tests/field"]
async fn a_person_edits_pastes_and_previews_in_code_server() {
    let (home, port) = (TempDir::new().unwrap(), Port::reserve());
    let project = home.path().join("project");
    fs::create_dir(&project).unwrap();
    fs::write(project.join("notes.md"), "").unwrap();
    let mut command = editor("code-server", home.path());
    command.args(["--auth=none", "--disable-telemetry", "--disable-update-check"]);
    command.args(["--disable-workspace-trust", "--bind-addr", &port.to_string()]).arg(&project);
    command.env("EXTENSIONS_GALLERY", "{}");
    let _server = Process::serve(command, &port).await;
    let stack = Stack::gateway(&format!(
        "[apps.code]\nupstream = '{}'\nroles = ['employee']\n\
         allow = ['service-workers', 'clipboard-read']",
        port.url()
    ))
    .await;
    let browser = Browser::start().await;
    let granted = json!({"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]});
    browser.send("Browser.grantPermissions", granted).await;
    let tab = stack.open_as(&browser, "chen", "/apps/code/").await;

    let code = outermost(&tab).await;
    code.click(".explorer-item[aria-label*='notes.md']").await;
    code.click(".editor-instance .view-lines").await;
    code.eval("await navigator.clipboard.writeText('# Pasted heading')").await;
    // The menu's Paste reads the clipboard by script, where the keys would not.
    let run = async |name: &str| {
        press(&tab, 0, "F1", 112).await;
        code.wait_for("document.activeElement.matches('.quick-input-box input')").await;
        type_text(&tab, name).await;
        code.click(format!(".quick-input-list .monaco-list-row[aria-label^='{name}']").as_str())
            .await;
    };
    run("Paste").await;
    wait_for_file(&project.join("notes.md"), "# Pasted heading").await;

    // A preview is a frame that only its service worker can fill.
    run("Markdown: Open Preview to the Side").await;
    let preview =
        "document.querySelector('iframe.webview').contentDocument.querySelector('#active-frame')";
    code.wait_for(&format!(
        "{preview}.contentDocument.querySelector('h1').id === 'pasted-heading'"
    ))
    .await;
    tab.wait_for("location.search.includes('folder=')").await;
    wait_for_hints(&stack, "code", &[]).await;
}
