//! A real git repository, served by `git http-backend` over HTTPS behind a password.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use super::process::try_sh;
use super::server::{Request, Response, Server, basic};

pub const USER: &str = "bot";
pub const PASSWORD: &str = "git-password-7c1e";

/// Stands between the client and git. It gets "list", "fetch" or "push", and a way to have git answer.
type Middle = Arc<dyn Fn(&str, &Request, &dyn Fn() -> Response) -> Response + Send + Sync>;

#[derive(Clone)]
pub struct Repo {
    pub folder: PathBuf,
    pub url: String,
    requests: Arc<Mutex<Vec<&'static str>>>,
    middle: Arc<Mutex<Option<Middle>>>,
    _server: Arc<Server>,
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_DIR", folder);
    command.args(["-c", "user.name=dev", "-c", "user.email=dev@example.com"]);
    command
}

pub fn backend(folder: &Path, request: &Request) -> Response {
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let mut command = git(folder);
    command.arg("http-backend").env_remove("GIT_DIR").env("GIT_PROJECT_ROOT", folder).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", USER),
        ("REQUEST_METHOD", &request.method),
        ("PATH_INFO", path.rsplit_once(".git").unwrap().1),
        ("QUERY_STRING", query),
        ("CONTENT_TYPE", request.header("content-type")),
    ]);
    let Ok(output) = try_sh(&mut command, &request.body) else { return Response::new(500, "git failed") };
    let split = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let headers = std::str::from_utf8(&output[..split]).unwrap().lines().filter_map(|line| line.split_once(": "));
    headers.fold(Response::new(200, &output[split + 4..]), |response, (name, value)| match name {
        "Status" => Response { status: value[..3].parse().unwrap(), ..response },
        _ => response.with(name, value),
    })
}

impl Repo {
    /// Its default branch is `main`. It has two commits, so that a shallow fetch really lacks a parent.
    pub fn create(folder: PathBuf, files: &[(&str, &str)]) -> Self {
        try_sh(git(&folder).args(["init", "--bare", "-b", "main"]), b"").unwrap();
        let (requests, middle) = (Arc::<Mutex<Vec<_>>>::default(), Arc::<Mutex<Option<Middle>>>::default());
        let (served, log, current) = (folder.clone(), requests.clone(), middle.clone());
        let server = Server::start(move |request| {
            let kind = match request.method.as_str() {
                "GET" => "list",
                _ if request.path.ends_with("git-receive-pack") => "push",
                _ if request.body.ends_with(b"done\n") => "fetch",
                _ => "negotiate",
            };
            log.lock().unwrap().push(kind);
            let middle = current.lock().unwrap().clone();
            match middle {
                Some(middle) => middle(kind, &request, &|| backend(&served, &request)),
                None if request.header("authorization") == basic(USER, PASSWORD) => backend(&served, &request),
                None => Response::new(401, "").with("www-authenticate", "Basic"),
            }
        });
        let url = format!("https://{}{}", server.host, folder.display());
        let repo = Self { folder, url, requests, middle, _server: Arc::new(server) };
        repo.commit("main", &[("README", "")]);
        repo.commit("main", files);
        repo
    }

    /// From now on `middle` answers, and no password is asked for.
    pub fn intercept(
        &self,
        middle: impl Fn(&str, &Request, &dyn Fn() -> Response) -> Response + Send + Sync + 'static,
    ) {
        *self.middle.lock().unwrap() = Some(Arc::new(middle));
    }

    /// From now on `outer` stands before whatever has answered so far. Without that, no password is asked for.
    pub fn around_each_request(
        &self,
        outer: impl Fn(&Request, &dyn Fn() -> Response) -> Response + Send + Sync + 'static,
    ) {
        let inner = self.middle.lock().unwrap().clone();
        self.intercept(move |kind, request, git| {
            outer(request, &|| inner.as_ref().map_or_else(git, |inner| inner(kind, request, git)))
        });
    }

    pub fn before_each_request(&self, act: impl Fn(&Request) + Send + Sync + 'static) {
        self.around_each_request(move |request, answer| {
            act(request);
            answer()
        });
    }

    pub fn count(&self, kind: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|known| **known == kind).count()
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        super::sh(git(&self.folder).args(arguments)).trim_end().to_owned()
    }

    /// Commits as a person would. A new branch starts at `main`, and a text that starts with `-> ` makes a link.
    pub fn commit(&self, branch: &str, files: &[(&str, &str)]) -> String {
        self.commit_as("committer dev <dev@example.com> now", "edit", branch, files)
    }

    /// `by` is in the words of `git fast-import`.
    pub fn commit_as(&self, by: &str, message: &str, branch: &str, files: &[(&str, &str)]) -> String {
        let parent = [branch, "main"].into_iter().find(|name| !self.git(&["branch", "--list", name]).is_empty());
        let mut stream = vec![format!("commit refs/heads/{branch}\n{by}\ndata {}\n{message}\n", message.len())];
        stream.extend(parent.map(|name| format!("from {}\n", self.git(&["rev-parse", name]))));
        for (path, text) in files {
            let (mode, text) = text.strip_prefix("-> ").map_or(("100644", *text), |target| ("120000", target));
            stream.push(format!("M {mode} inline {path}\ndata {}\n{text}\n", text.len()));
        }
        try_sh(git(&self.folder).args(["fast-import", "--quiet", "--date-format=now"]), stream.concat().as_bytes())
            .unwrap();
        self.git(&["rev-parse", branch])
    }

    /// Moves `main`, unless it has left `from`.
    pub fn advance(&self, from: &str, to: &str) -> bool {
        try_sh(git(&self.folder).args(["update-ref", "refs/heads/main", to, from]), b"").is_ok()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "main"])
    }

    /// A file's exact text, as `path` on `main` or as `revision:path`.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        super::sh(git(&self.folder).arg("show").arg(if path.contains(':') {
            path.to_owned()
        } else {
            format!("main:{path}")
        }))
    }

    #[track_caller]
    pub fn wait_for_tag(&self, path: &str, tag: &str) {
        super::wait_for(&format!("{tag} in {path}"), || self.read(path).contains(&format!("tag: {tag}\n")));
    }

    /// Git finds no fault, and the program has made just this many commits, none of them twice.
    #[track_caller]
    pub fn assert_sound(&self, commits: usize) {
        self.git(&["fsck", "--strict", "--no-dangling"]);
        let log = self.git(&["log", "-z", "--author=argocd-image-updater", "--format=%B", "main"]);
        let messages: Vec<_> = log.split_terminator('\0').collect();
        assert_eq!(
            (messages.len(), messages.iter().collect::<std::collections::HashSet<_>>().len()),
            (commits, commits),
            "{messages:?}"
        );
    }

    /// Commits a folder as it is, binary files too.
    pub fn commit_folder(&self, folder: &Path) {
        for arguments in [&["read-tree", "main"][..], &["add", "--ignore-removal", "."], &["commit", "-qm", "add"]] {
            super::sh(git(&self.folder).env("GIT_WORK_TREE", folder).current_dir(folder).args(arguments));
        }
    }

    pub fn unpack(&self, revision: &str, into: &Path) {
        let archive = try_sh(git(&self.folder).args(["archive", revision]), b"").unwrap();
        try_sh(Command::new("tar").arg("-xC").arg(into), &archive).unwrap();
    }

    pub fn hook(&self, script: &str) {
        let path = self.folder.join("hooks/pre-receive");
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
}
