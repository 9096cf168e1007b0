//! A rollout beside its floor: the calls that nothing can avoid, made by plain git and HTTP with the answer known.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use serde_json::json;

use crate::lab::git::backend;
use crate::lab::process::try_sh;
use crate::lab::sshd::user;
use crate::lab::{CLUSTER, Repo, Request, Server, World, chart, free_port, reference, sh, values};
use crate::{IMAGES, Usage, in_parallel, timed};

const ROUNDS: usize = 3;
const TAGS: usize = 20;
const NEW: &str = "1.19.0";
/// Repositories and images that the floor works on side by side.
const AT_ONCE: usize = 16;

struct Layout {
    apps: usize,
    /// How many of them are behind.
    outdated: usize,
    repos: usize,
    /// Of a round trip to any server.
    latency: Duration,
    status_kb: usize,
    is_over_ssh: bool,
}

impl Layout {
    fn parse(words: &[String]) -> Self {
        const KEYS: [&str; 6] = ["apps", "outdated", "repos", "latency-ms", "status-kb", "ssh"];
        let pairs: Vec<_> = words.iter().map(|word| word.split_once('=').unwrap_or((word, "1"))).collect();
        assert!(pairs.iter().all(|(key, _)| KEYS.contains(key)), "the settings are {KEYS:?}");
        let number = |key, usual| pairs.iter().find(|pair| pair.0 == key).map_or(usual, |pair| pair.1.parse().unwrap());
        let apps = number("apps", 1000);
        Self {
            apps,
            outdated: number("outdated", apps),
            repos: number("repos", 1),
            latency: Duration::from_millis(number("latency-ms", 0) as u64),
            status_kb: number("status-kb", 0),
            is_over_ssh: number("ssh", 0) == 1,
        }
    }
}

/// The address of a relay to `host` that holds each packet for half of `latency`.
fn delayed(host: &str, latency: Duration) -> String {
    if latency.is_zero() {
        return host.to_owned();
    }
    let (listener, host) = (TcpListener::bind("127.0.0.1:0").unwrap(), host.to_owned());
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let far = TcpStream::connect(&host).unwrap();
            relay(near.try_clone().unwrap(), far.try_clone().unwrap(), latency / 2);
            relay(far, near, latency / 2);
        }
    });
    address
}

fn relay(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    let (sender, packets) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
    });
    std::thread::spawn(move || {
        to.set_nodelay(true).unwrap();
        for (due, bytes) in packets {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&bytes);
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}

fn path(app: usize) -> String {
    format!("teams/{}/app{app}/values.yaml", app % 100)
}

/// Some 1.5 kB.
fn file(app: usize, image: &str, tag: &str) -> String {
    let settings =
        (0..30).map(|number| format!("\n# Option {number}.\noption{number}:\n  enabled: true\n  size: {number}\n"));
    format!("# app{app}\n{}{}", values(image, tag), settings.collect::<Vec<_>>().concat())
}

struct Fleet<'a> {
    w: &'a World,
    layout: &'a Layout,
    api: String,
    images: Vec<String>,
    /// Each with its first head.
    repos: Vec<(Repo, String)>,
}

impl<'a> Fleet<'a> {
    /// `origin` is where the repositories are served.
    fn new(w: &'a World, layout: &'a Layout, origin: &str) -> Self {
        let (own_api, own_registry) = (CLUSTER.url.trim_start_matches("https://"), w.registry.host());
        let (api, registry) = (delayed(own_api, layout.latency), delayed(own_registry, layout.latency));
        w.file("kubeconfig", &w.read("kubeconfig").replace(own_api, &api));
        let tags: Vec<_> = (0..TAGS).map(|minor| format!("1.{minor}.0")).collect();
        let tags: Vec<_> = tags.iter().map(String::as_str).collect();
        let images: Vec<_> =
            (0..IMAGES).map(|image| w.image(&format!("web{image}"), &tags).replace(own_registry, &registry)).collect();
        let tag = |app| if app < layout.outdated { "1.0.0" } else { NEW };
        let repo = |first: usize| {
            let own = (first..layout.apps).step_by(layout.repos);
            let files: Vec<_> = own.map(|app| (path(app), file(app, &images[app % IMAGES], tag(app)))).collect();
            let files: Vec<_> = files.iter().map(|(path, text)| (&**path, &**text)).collect();
            let mut repo = Repo::create(w.home.path().join(format!("config{first}.git")), &files);
            repo.url = format!("{origin}{}", repo.folder.display());
            let head = repo.head();
            (repo, head)
        };
        let repos: Vec<_> = (0..layout.repos).map(repo).collect();
        let resource = |number| json!({"group": "apps", "version": "v1", "kind": "Deployment", "namespace": "shop", "name": format!("workload-{number:04}"), "status": "Synced"});
        let resources: Vec<_> = (0..layout.status_kb * 9).map(resource).collect();
        in_parallel(layout.apps, 8, |app| {
            let (name, image) = (format!("app{app}"), &images[app % IMAGES]);
            let source = chart(&json!({"valueFiles": [format!("$values/{}", path(app))]}));
            let mut manifest = w.manifest(&name, &json!([source, reference(&repos[app % layout.repos].0)]), image, &[]);
            manifest["status"] =
                json!({"summary": {"images": [format!("{image}:{}", tag(app))]}, "resources": resources});
            w.create("Application", &name, &manifest);
        });
        Self { w, layout, api, images, repos }
    }

    fn floor(&self) {
        let Self { w, layout, api, images, repos } = self;
        let list = format!("https://{api}/apis/argoproj.io/v1alpha1/namespaces/{}/applications", w.namespace);
        assert_eq!(Request::new("GET", list).with("authorization", "Bearer admin").send().status, 200);
        in_parallel(IMAGES, AT_ONCE, |image| {
            let url = format!("https://{}/tags/list", images[image].replacen('/', "/v2/", 1));
            assert_eq!(Request::new("GET", url).send().status, 200);
        });
        let clones = tempfile::tempdir().unwrap();
        in_parallel(layout.repos, if layout.is_over_ssh { 8 } else { AT_ONCE }, |index| {
            let ((repo, head), clone) = (&repos[index], clones.path().join(index.to_string()));
            let mut stream = vec![format!("reset refs/heads/main\nfrom {head}\n")];
            for app in (index..layout.outdated).step_by(layout.repos) {
                let text = file(app, &images[app % IMAGES], NEW);
                let commit = "commit refs/heads/main\ncommitter a <a@example.com> 1 +0000\ndata 0\n";
                stream.push(format!("{commit}M 100644 inline {}\ndata {}\n{text}\n", path(app), text.len()));
            }
            let git = || {
                let mut git = Command::new("git");
                git.env_clear().envs(&w.env).current_dir(w.home.path()).env("GIT_SSL_CAINFO", &w.env["SSL_CERT_FILE"]);
                let key = w.home.path().join("user").display().to_string();
                git.env(
                    "GIT_SSH_COMMAND",
                    format!("ssh -i {key} -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"),
                );
                git
            };
            sh(git().args(["clone", "--bare", "--depth=1", &repo.url]).arg(&clone));
            try_sh(git().env("GIT_DIR", &clone).arg("fast-import"), stream.concat().as_bytes()).unwrap();
            sh(git().env("GIT_DIR", &clone).args(["push", &repo.url, "main"]));
        });
    }

    /// How long after the start of `work` the last push arrived. Then all is put back.
    fn landed(&self, work: impl FnOnce()) -> Duration {
        let start = SystemTime::now();
        work();
        let pushed = |repo: &Repo| repo.folder.join("refs/heads/main").metadata().unwrap().modified().unwrap();
        let last = self.repos.iter().map(|(repo, _)| pushed(repo)).max().unwrap();
        let mut right = 0;
        for (repo, head) in &self.repos {
            right += repo.git(&["grep", "-l", &format!("tag: {NEW}"), "main"]).lines().count();
            repo.git(&["update-ref", "refs/heads/main", head]);
            repo.git(&["-c", "gc.packRefs=false", "gc", "--quiet", "--prune=now"]);
        }
        assert_eq!(right, self.layout.apps);
        last.duration_since(start).unwrap()
    }
}

pub fn run(words: &[String]) {
    let (w, layout, port) = (World::new(), Layout::parse(words), free_port());
    let host = Server::start(|request| {
        let (folder, _) = request.path.rsplit_once(".git").unwrap();
        backend(Path::new(&format!("{folder}.git")), &request)
    });
    let sshd = layout.is_over_ssh.then(|| w.sshd(port, 0.0, ""));
    let origin = match sshd {
        Some(_) => format!("ssh://{}@{}", user(), delayed(&format!("127.0.0.1:{port}"), layout.latency)),
        None => format!("https://{}", delayed(&host.host, layout.latency)),
    };
    let fleet = Fleet::new(&w, &layout, &origin);
    let (mut own, mut floor) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let mut whole = Usage::default();
        own.push((fleet.landed(|| whole = timed(&w, &["run", "--once"])), whole));
        floor.push(fleet.landed(|| fleet.floor()));
    }
    own.sort_by_key(|(landed, _)| *landed);
    floor.sort();
    let ((landed, Usage { time, peak_mib, .. }), floor) = (own[ROUNDS / 2], floor[ROUNDS / 2]);
    println!(
        "{} updates: landed after {landed:.2?}, {:.2} times the floor of {floor:.2?}; done after {time:.2?}, peak {peak_mib} MiB",
        layout.outdated,
        landed.div_duration_f64(floor)
    );
}
