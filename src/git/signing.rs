//! Signatures on commits, in the two formats that `git verify-commit` knows.

use std::time::Duration;

use ssh_key::{HashAlg, LineEnding, PrivateKey};
use tokio::process::Command;
use tokio::runtime::Handle;

use crate::net::{Failure, ProgramLimits, one_line, run_program};

/// For one signature. `gpg` may wait for ever on a locked keyring or a smart card.
const GPG_LIMITS: ProgramLimits =
    ProgramLimits { time: Duration::from_secs(30), output_bytes: 64 << 10, error_bytes: 16 << 10 };

#[derive(Debug, Clone)]
pub enum SigningKey {
    /// The path of a private key in OpenSSH's format.
    Ssh(std::path::PathBuf),
    /// A key id that `gpg` knows.
    OpenPgp(String),
}

/// A key that is ready for one push's commits.
pub(super) enum Signer<'a> {
    Ssh(Box<PrivateKey>),
    OpenPgp(&'a str),
}

impl SigningKey {
    /// Read anew for each push, so that a replaced Secret takes effect.
    pub(super) fn load(&self) -> Result<Signer<'_>, String> {
        match self {
            Self::OpenPgp(id) => Ok(Signer::OpenPgp(id)),
            Self::Ssh(path) => {
                let text = std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
                let key = PrivateKey::from_openssh(text.trim()).ok().filter(|key| !key.is_encrypted());
                key.map(|key| Signer::Ssh(Box::new(key)))
                    .ok_or_else(|| format!("{} is no OpenSSH private key without a passphrase", path.display()))
            }
        }
    }
}

impl Signer<'_> {
    /// It blocks.
    pub(super) fn sign(&self, commit: &str) -> Result<String, Failure> {
        match self {
            Self::Ssh(key) => {
                let signature = key
                    .sign("git", HashAlg::Sha512, commit.as_bytes())
                    .and_then(|signature| signature.to_pem(LineEnding::LF));
                signature.map_err(|error| error.to_string().into())
            }
            Self::OpenPgp(id) => Handle::current().block_on(sign_with_gpg(Command::new("gpg"), id, commit, GPG_LIMITS)),
        }
    }
}

async fn sign_with_gpg(mut gpg: Command, id: &str, commit: &str, limits: ProgramLimits) -> Result<String, Failure> {
    // With these, it fails instead of waiting for a passphrase.
    gpg.args(["--batch", "--no-tty", "--pinentry-mode=error"]);
    gpg.args(["--armor", "--detach-sign", "--local-user", id]);
    let done = run_program(&mut gpg, commit.as_bytes(), limits).await.map_err(|why| why.after("gpg "))?;
    match String::from_utf8(done.output) {
        Ok(signature) if done.succeeded && !signature.trim().is_empty() => Ok(signature),
        _ if done.errors.trim_ascii().is_empty() => Err("gpg gave no signature".into()),
        _ => Err(one_line(&done.errors).into()),
    }
}

#[cfg(test)]
#[tokio::test]
async fn a_gpg_that_hangs_or_says_nothing_is_named() {
    use crate::model::ProblemKind::{Invalid, Unavailable};
    for (script, time, kind, cause) in [
        ("exec sleep 3600", Duration::from_millis(50), Unavailable, "gpg did not finish within 0.05 s"),
        ("true", GPG_LIMITS.time, Invalid, "gpg gave no signature"),
    ] {
        let mut gpg = Command::new("sh");
        gpg.args(["-c", script]);
        let failure = sign_with_gpg(gpg, "key", "commit", ProgramLimits { time, ..GPG_LIMITS }).await.unwrap_err();
        assert_eq!((failure.kind, failure.cause.as_str()), (kind, cause));
    }
    assert!(GPG_LIMITS.time <= Duration::from_mins(1));
}
