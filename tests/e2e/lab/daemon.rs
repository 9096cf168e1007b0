//! The program as a daemon.

use std::path::PathBuf;
use std::process::{Child, Command};

use super::{Request, Response, World, free_port, sh, wait_for};

pub struct Daemon {
    child: Child,
    log: PathBuf,
    pub health: u16,
    pub metrics: u16,
    pub webhooks: u16,
    /// It is served only where a flag asks for it.
    pub page: u16,
}

impl World {
    /// For this test's Applications.
    pub fn daemon(&self, flags: &[&str]) -> Daemon {
        self.daemon_as(&[&["run", "--application-namespace", &self.namespace][..], flags].concat())
    }

    /// With just these arguments, but on ports of its own and on loopback. `METRICS` stands for that port.
    pub fn daemon_as(&self, arguments: &[&str]) -> Daemon {
        let [health, metrics, webhooks, page] = [(); 4].map(|()| free_port());
        let log = self.file(&format!("daemon-{health}.log"), "");
        let mut command = self.command(&[]);
        command.args(arguments.iter().map(|argument| argument.replace("METRICS", &metrics.to_string())));
        command.args(["--listen-address=127.0.0.1", "--registries-conf-path=registries.conf"]);
        command.args([
            format!("--health-port={health}"),
            format!("--metrics-port={metrics}"),
            format!("--webhook-port={webhooks}"),
        ]);
        if arguments.iter().any(|argument| argument.starts_with("--ui-address")) {
            command.arg(format!("--ui-address=127.0.0.1:{page}"));
        }
        let output = std::fs::File::create(&log).unwrap();
        let daemon = Daemon {
            child: command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap(),
            log,
            health,
            metrics,
            webhooks,
            page,
        };
        wait_for("the daemon to be ready", || daemon.get("/readyz").status == 200);
        daemon
    }
}

impl Daemon {
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn count(&self, words: &str) -> usize {
        self.log().matches(words).count()
    }

    #[track_caller]
    pub fn wait_until_it_says(&self, words: &str) {
        wait_for(words, || self.count(words) > 0);
    }

    /// Waits for this many further cycles to end.
    #[track_caller]
    pub fn cycles(&self, more: usize) {
        let wanted = self.count("Processing results") + more;
        wait_for("more cycles", || self.count("Processing results") >= wanted);
    }

    pub fn get(&self, path: &str) -> Response {
        Request::new(
            "GET",
            format!("http://127.0.0.1:{}{path}", if path == "/metrics" { self.metrics } else { self.health }),
        )
        .send()
    }

    pub fn visit(&self, path: &str) -> Response {
        Request::new("GET", format!("http://127.0.0.1:{}{path}", self.page)).send()
    }

    /// Tells it, as Quay would, that `image` was pushed. Gives the status.
    pub fn hook(&self, scheme: &str, image: &str, secret: &str) -> u16 {
        let body = serde_json::json!({"repository": image.split_once('/').unwrap().1, "docker_url": image, "updated_tags": ["x"]});
        Request::new("POST", format!("{scheme}://127.0.0.1:{}/webhook?type=quay.io&secret={secret}", self.webhooks))
            .body(body.to_string())
            .send()
            .status
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, name: &str) {
        sh(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]));
    }

    /// Sends SIGTERM, and gives the exit code.
    pub fn stop(&mut self) -> Option<i32> {
        self.signal("TERM");
        wait_for("the daemon to end", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            println!("{}", self.log());
        }
    }
}
