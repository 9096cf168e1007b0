//! Git's services over SSH. One login serves the listing, the fetch and the push that follow each other.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use secrecy::ExposeSecret;
use ssh2::{Channel, ErrorCode, MethodType, Session};

use super::known_hosts::{self, HostKey};
use super::protocol::{Connection, FLUSH, Service};
use crate::credentials::{Fingerprint, GitAccess, GitAuth};
use crate::model::SshTarget;
use crate::net::{lock, one_line};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For each read or write.
const SILENCE_MS: u32 = 60_000;
/// For the start of a second command on one login, and for the end of any. Some hosts take only one.
const SHORT_SILENCE_MS: u32 = 5000;
/// Before each further try, when a busy `sshd` has dropped the connection. Up to as much again is added at random.
const WAITS: [Duration; 3] = [Duration::from_millis(200), Duration::from_millis(400), Duration::from_millis(800)];
/// A connection that lasted longer has stalled, and is not tried again.
const DROPPED_WITHIN: Duration = Duration::from_secs(5);
const IDLE_FOR: Duration = Duration::from_secs(10);
const MAX_IDLE: usize = 16;
const MAX_HOST_WORDS: u64 = 4096;
/// libssh2's codes for a key that is not accepted.
const REFUSED: i32 = -18;
const UNVERIFIED: i32 = -19;
/// Its codes for a connection that fails: sending, a timeout, a disconnect, the socket's timeout and receiving.
const CONNECTION_ERRORS: [i32; 5] = [-7, -9, -13, -30, -43];

pub(super) enum SshFailure {
    Unreachable(io::Error),
    UnknownHostKey,
    NoKeyAccepted,
    UnreadableKey(ssh2::Error),
    /// The command ended at once, with these words.
    NotServed(String),
    BrokeOff(String),
}

impl From<ssh2::Error> for SshFailure {
    fn from(error: ssh2::Error) -> Self {
        Self::BrokeOff(error.message().to_owned())
    }
}

struct Login {
    session: Session,
    socket: TcpStream,
    /// Of all that it was made and checked with.
    key: Fingerprint,
}

/// Each with the time since which it is idle, the oldest first.
#[derive(Default)]
pub(super) struct IdleLogins(Mutex<Vec<(Login, Instant)>>);

impl IdleLogins {
    fn take(&self, key: Fingerprint) -> Option<Login> {
        let mut idle = lock(&self.0);
        let position = idle.iter().rposition(|(login, _)| login.key == key)?;
        Some(idle.remove(position).0)
    }

    fn put(self: &Arc<Self>, login: Login) {
        let mut idle = lock(&self.0);
        if idle.len() >= MAX_IDLE {
            idle.remove(0);
        }
        idle.push((login, Instant::now()));
        let logins = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(IDLE_FOR).await;
            lock(&logins.0).retain(|(_, since)| since.elapsed() < IDLE_FOR);
        });
    }
}

fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    let mut last = io::Error::other("the name has no address");
    for address in (host, port).to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            Ok(socket) => return socket.set_nodelay(true).map(|()| socket),
            Err(error) => last = error,
        }
    }
    Err(last)
}

/// The host is asked for a kind of key that we know of it.
fn handshake(host: &str, port: u16, keys: &[HostKey]) -> Result<(Session, TcpStream), SshFailure> {
    let socket = connect(host, port).map_err(SshFailure::Unreachable)?;
    let mut session = Session::new()?;
    session.set_timeout(SILENCE_MS);
    session.set_tcp_stream(socket.try_clone().map_err(SshFailure::Unreachable)?);
    let methods =
        keys.iter().map(|key| if key.kind == "ssh-rsa" { "rsa-sha2-512,rsa-sha2-256,ssh-rsa" } else { key.kind });
    if !keys.is_empty() {
        session.method_pref(MethodType::HostKey, &methods.collect::<Vec<_>>().join(","))?;
    }
    session.handshake()?;
    Ok((session, socket))
}

impl Login {
    fn key(access: &GitAccess, target: &SshTarget<'_>) -> Fingerprint {
        let (host, port) = access.url.ssh_address();
        let secret = match &access.auth {
            GitAuth::SshKey(key) => key.expose_secret(),
            GitAuth::SshOwn => "the user's own keys",
            GitAuth::Anonymous | GitAuth::Header(_) => "",
        };
        let (password, trusted) = (target.password.as_deref().unwrap_or_default(), access.profile.insecure.to_string());
        Fingerprint::of(&[host, &port.to_string(), &target.user, password, secret, &access.known_hosts, &trusted])
    }

    fn new(access: &GitAccess, target: &SshTarget<'_>) -> Result<Self, SshFailure> {
        let (host, port) = access.url.ssh_address();
        let (keys, mut waits) = (known_hosts::keys_for(&access.known_hosts, host, port), WAITS.into_iter());
        let (session, socket) = loop {
            let started = Instant::now();
            match (handshake(host, port, &keys), waits.next()) {
                (Err(SshFailure::BrokeOff(_)), Some(wait)) if started.elapsed() < DROPPED_WITHIN => {
                    std::thread::sleep(wait + wait * (started.elapsed().subsec_micros() % 100) / 100)
                }
                (result, _) => break result?,
            }
        };
        let shown = session.host_key().map(|(key, _)| key);
        if !access.profile.insecure && !keys.iter().any(|key| Some(&*key.bytes) == shown) {
            return Err(SshFailure::UnknownHostKey);
        }
        authenticate(&session, &access.auth, target)?;
        Ok(Self { session, socket, key: Self::key(access, target) })
    }

    /// It has started once the host has sent something.
    fn start(self, command: &str, silence_ms: u32) -> Result<Command, SshFailure> {
        self.session.set_timeout(silence_ms);
        let output = BufReader::with_capacity(64 << 10, self.session.channel_session()?);
        let mut started = Command { output, login: Some(self), has_sent: false };
        started.output.get_mut().exec(command)?;
        if started.output.fill_buf().map_err(|error| SshFailure::BrokeOff(error.to_string()))?.is_empty() {
            return Err(match started.host_words() {
                words if words.is_empty() => SshFailure::BrokeOff("the host closed the connection".into()),
                words => SshFailure::NotServed(words),
            });
        }
        started.set_timeout(SILENCE_MS);
        Ok(started)
    }
}

fn authenticate(session: &Session, auth: &GitAuth, target: &SshTarget<'_>) -> Result<(), SshFailure> {
    let (user, mut results) = (&*target.user, Vec::new());
    let mut attempt = |log_in: &dyn Fn() -> Result<(), ssh2::Error>| {
        if !session.authenticated() {
            results.push(log_in());
        }
    };
    if let Some(password) = &target.password {
        attempt(&|| session.userauth_password(user, password));
    }
    match auth {
        GitAuth::SshKey(key) => attempt(&|| session.userauth_pubkey_memory(user, None, key.expose_secret(), None)),
        GitAuth::SshOwn => {
            let mut agent = session.agent()?;
            let identities = agent.connect().and_then(|()| agent.list_identities()).and_then(|()| agent.identities());
            for identity in identities.unwrap_or_default() {
                attempt(&|| agent.userauth(user, &identity));
            }
            let folder = std::env::home_dir().unwrap_or_default().join(".ssh");
            for file in ["id_ed25519", "id_ecdsa", "id_rsa"].map(|name| folder.join(name)) {
                if file.exists() {
                    attempt(&|| session.userauth_pubkey_file(user, None, &file, None));
                }
            }
        }
        GitAuth::Anonymous | GitAuth::Header(_) => {}
    }
    if session.authenticated() {
        return Ok(());
    }
    Err(match results.pop() {
        Some(Err(error)) => match error.code() {
            ErrorCode::Session(REFUSED | UNVERIFIED) => SshFailure::NoKeyAccepted,
            ErrorCode::Session(code) if CONNECTION_ERRORS.contains(&code) => error.into(),
            _ => SshFailure::UnreadableKey(error),
        },
        _ => SshFailure::NoKeyAccepted,
    })
}

/// A service that runs on the host.
pub(super) struct Command {
    output: BufReader<Channel>,
    /// `None` once it has been given back.
    login: Option<Login>,
    has_sent: bool,
}

impl Command {
    pub(super) fn start(idle: &IdleLogins, access: &GitAccess, service: Service) -> Result<Self, SshFailure> {
        let target = access.url.ssh_target();
        // As git does: the host would read it as an option.
        if target.path.is_empty() || target.path.starts_with('-') {
            return Err(SshFailure::NotServed("its path is empty, or starts with `-`".into()));
        }
        let command = format!("{} '{}'", service.name(), target.path.replace('\'', r"'\''").replace('!', r"'\!'"));
        let again =
            idle.take(Login::key(access, &target)).and_then(|login| login.start(&command, SHORT_SILENCE_MS).ok());
        again.map_or_else(|| Login::new(access, &target)?.start(&command, SILENCE_MS), Ok)
    }

    fn set_timeout(&self, milliseconds: u32) {
        self.login.iter().for_each(|login| login.session.set_timeout(milliseconds));
    }

    /// What it has written to its standard error, once it has ended.
    pub(super) fn host_words(&mut self) -> String {
        let mut words = Vec::new();
        self.set_timeout(SHORT_SILENCE_MS);
        if self.output.get_mut().wait_eof().is_ok() {
            let _ = self.output.get_ref().stderr().take(MAX_HOST_WORDS).read_to_end(&mut words);
        }
        one_line(&words)
    }

    /// After it has done its work. The login is kept for the next command.
    pub(super) fn finish(mut self, idle: &Arc<IdleLogins>) {
        self.set_timeout(SHORT_SILENCE_MS);
        let has_sent = self.has_sent;
        let channel = self.output.get_mut();
        let is_closed = (has_sent || channel.write_all(FLUSH.as_bytes()).is_ok()) && channel.close().is_ok();
        if is_closed && let Some(login) = self.login.take() {
            drop(self);
            idle.put(login);
        }
    }
}

impl Drop for Command {
    /// Otherwise libssh2 would wait for a failing host to close the channel.
    fn drop(&mut self) {
        if let Some(login) = &self.login {
            let _ = login.socket.shutdown(Shutdown::Both);
        }
    }
}

impl Read for Command {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.output.read(buffer)
    }
}

impl Connection for Command {
    fn send(&mut self, request: Vec<u8>) -> io::Result<()> {
        self.has_sent = true;
        self.output.get_mut().write_all(&request)
    }

    fn is_stateless(&self) -> bool {
        false
    }
}
