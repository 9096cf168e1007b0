//! A real `sshd` that serves the test's repositories.

use std::net::TcpStream;
use std::process::Command;

use serde_json::json;

use super::{Process, Repo, World, sh, wait_for};

pub fn user() -> String {
    sh(Command::new("id").arg("-un")).trim().to_owned()
}

impl World {
    /// It has the host keys `ecdsa`, `ed25519` and `rsa`, takes the key `user`, and spends `login_seconds` on checking
    /// that. Argo CD gets the key, and knows the host.
    pub fn sshd(&self, port: u16, login_seconds: f32, more_settings: &str) -> Process {
        for (name, kind) in [("ecdsa", "ecdsa"), ("ed25519", "ed25519"), ("rsa", "rsa"), ("user", "ed25519")] {
            sh(Command::new("ssh-keygen").args(["-q", "-N", "", "-t", kind, "-f", name]).current_dir(self.home.path()));
        }
        let (home, user) = (self.home.path().display(), user());
        // With an empty home, the user's shell reads no start-up file.
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {home}/ecdsa\nHostKey {home}/ed25519\nHostKey {home}/rsa\nPidFile none\n\
             AuthorizedKeysFile none\nAuthorizedKeysCommand /bin/sh -c \"sleep {login_seconds}; cat {home}/user.pub\"\n\
             AuthorizedKeysCommandUser {user}\nSetEnv HOME={home}\n{more_settings}"
        );
        self.file("sshd_config", &config);
        // Only an sshd that runs as root needs this folder, and only root can make it.
        let _ = std::fs::create_dir("/run/sshd");
        let process = Process::start(self.home.path(), "sshd", &["-D", "-e", "-f", "sshd_config"]);
        wait_for("sshd", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        let login = json!({"url": format!("{user}@127.0.0.1"), "sshPrivateKey": self.read("user")});
        self.secret("ssh", Some("repo-creds"), &login);
        self.create("ConfigMap", "argocd-ssh-known-hosts-cm", &json!({}));
        self.know_hosts(&format!("* {}", self.read("ed25519.pub")));
        process
    }

    pub fn know_hosts(&self, known_hosts: &str) {
        self.patch("ConfigMap", "argocd-ssh-known-hosts-cm", &json!({"data": {"ssh_known_hosts": known_hosts}}));
    }

    pub fn repo_over_ssh(&self, name: &str, port: u16, files: &[(&str, &str)]) -> Repo {
        let mut repo = Repo::create(self.home.path().join(format!("{name}.git")), files);
        repo.url = format!("ssh://{}@127.0.0.1:{port}{}", user(), repo.folder.display());
        repo
    }
}
