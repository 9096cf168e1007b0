//! A repository's URL, and its identity: URLs with one host and path are one repository.

use core::net::IpAddr;
use percent_encoding::percent_decode_str;
use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt;
use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Http,
    Ssh,
    /// A folder on this machine.
    Local,
    /// Not git as we speak it: `oci://`, a chart registry's bare host, `git://`.
    Other,
}

/// Host and path, whatever the scheme, user, port, case or `.git`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RepoId(Arc<str>);

impl RepoId {
    pub fn path(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, path)| path)
    }

    pub fn host(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BranchId {
    pub repository: RepoId,
    pub name: String,
}

/// A URL as its author spelt it. Printing leaves out a password or token in it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RepoUrl {
    spelled: Arc<str>,
    id: RepoId,
}

/// Who logs in over SSH, and the repository's path on the host.
pub struct SshTarget<'a> {
    pub user: Cow<'a, str>,
    pub password: Option<Cow<'a, str>>,
    pub path: &'a str,
}

const SSH_PORT: u16 = 22;

/// What ends a URL's `user:password@host:port`. HTTP clients take `\` for `/`.
const HOST_ENDS: [char; 4] = ['/', '?', '#', '\\'];

/// A URL, cut so that no piece of a password is taken for anything else: the login is all up to the last `@`.
struct UrlParts<'a> {
    transport: Transport,
    /// With its `://`, or empty.
    scheme: &'a str,
    login: Option<&'a str>,
    /// With its port.
    host: &'a str,
    /// From the `/` after the host, or from the `:` of `user@host:path`.
    path: &'a str,
    has_query: bool,
}

impl<'a> UrlParts<'a> {
    fn of(url: &'a str) -> Self {
        if let Some((scheme, _)) = url.split_once("://")
            && !scheme.contains([':', '@'])
        {
            let (scheme, rest) = url.split_at(scheme.len() + "://".len());
            return Self::after_scheme(scheme, rest);
        }
        if url.starts_with('/') {
            return Self::local("", url);
        }
        if let Some((authority, _)) = url.split_once(':')
            && !authority.contains('/')
            && let Some((user, host)) = authority.rsplit_once('@')
        {
            let path = &url[authority.len()..];
            return Self { transport: Transport::Ssh, scheme: "", login: Some(user), host, path, has_query: false };
        }
        Self::after_scheme("", url)
    }

    fn local(scheme: &'a str, path: &'a str) -> Self {
        Self { transport: Transport::Local, scheme, login: None, host: "", path, has_query: false }
    }

    fn after_scheme(scheme: &'a str, rest: &'a str) -> Self {
        let transport = match scheme.to_ascii_lowercase().as_str() {
            "http://" | "https://" => Transport::Http,
            "ssh://" => Transport::Ssh,
            "file://" => Transport::Local,
            _ => Transport::Other,
        };
        let authority = before_any(rest, &HOST_ENDS);
        let may_be_login = if is_surely_a_host(authority, transport) { authority } else { rest };
        let (login, rest) = match may_be_login.rfind('@') {
            Some(at) => (Some(&rest[..at]), &rest[at + 1..]),
            None => (None, rest),
        };
        // That `@` may as well be inside a query, whose remainder can hold a token.
        if login.and_then(|login| login.split_once('?')).is_some_and(|(_, query)| query.contains(['=', '&'])) {
            return Self { transport, scheme, login, host: "", path: "", has_query: true };
        }
        let has_query = rest.contains('?');
        let rest = before_any(rest, &['?']);
        let (host, path) = rest.split_at(before_any(rest, &HOST_ENDS).len());
        Self { transport, scheme, login, host, path, has_query }
    }

    /// Over HTTP a token may stand in the user's place. A user of SSH is no secret.
    fn has_secret_login(&self) -> bool {
        let is_ssh = self.transport == Transport::Ssh || self.scheme.ends_with("ssh://");
        self.login.is_some_and(|login| !is_ssh || login.contains(':') || login.contains(HOST_ENDS))
    }
}

fn before_any<'a>(text: &'a str, ends: &[char]) -> &'a str {
    text.split_once(ends).map_or(text, |(before, _)| before)
}

fn split_port(host: &str) -> (&str, Option<&str>) {
    match host.rsplit_once(':') {
        Some((name, port)) if !(name.starts_with('[') && port.ends_with(']')) => (name, Some(port)),
        _ => (host, None),
    }
}

/// Whether this cannot be the start of a login, so that a later `@` belongs to the path. `john.doe:1234` could be.
fn is_surely_a_host(authority: &str, transport: Transport) -> bool {
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    if user.contains(':') {
        return false;
    }
    let (name, port) = split_port(host);
    let is_address = name == "localhost" || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    let is_ssh = transport == Transport::Ssh;
    match port {
        Some(port) => port.parse::<u16>().is_ok() && (is_address || (is_ssh && !user.is_empty())),
        None => authority.is_empty() || is_address || is_ssh || name.contains('.'),
    }
}

impl RepoUrl {
    pub fn new(url: &str) -> Self {
        /// A fleet repeats a few URLs thousands of times, so each is held once.
        static KNOWN: LazyLock<Cache<String, RepoUrl>> = LazyLock::new(|| Cache::new(512));
        let Ok(known) = KNOWN.get_or_insert_with(url, || Ok::<_, Infallible>(Self::read(url.trim())));
        known
    }

    fn read(url: &str) -> Self {
        let UrlParts { transport, scheme, host, path, .. } = UrlParts::of(url);
        let path = if scheme.is_empty() { path.strip_prefix(':').unwrap_or(path) } else { path };
        let id = format!("{}/{}", split_port(host).0, path.trim_matches('/'));
        let id = if transport == Transport::Local { id } else { id.to_lowercase() };
        Self { spelled: url.into(), id: RepoId(id.strip_suffix(".git").unwrap_or(&id).into()) }
    }

    pub fn id(&self) -> &RepoId {
        &self.id
    }

    pub fn transport(&self) -> Transport {
        UrlParts::of(&self.spelled).transport
    }

    /// The host and port.
    pub fn authority(&self) -> &str {
        UrlParts::of(&self.spelled).host
    }

    /// The host, without brackets, and the port that SSH connects to.
    pub fn ssh_address(&self) -> (&str, u16) {
        let mut authority = self.authority();
        // `git@[host:2222]:path`, or `git@[::1]:path`.
        if !self.spelled.contains("://")
            && let Some((start, _)) = self.spelled.split_once("]:")
            && start.contains('[')
        {
            authority = start.rsplit(['[', '@']).next().unwrap_or_default();
            if authority.matches(':').count() > 1 {
                return (authority, SSH_PORT);
            }
        }
        let (host, port) = split_port(authority);
        (host.trim_matches(['[', ']']), port.and_then(|port| port.parse().ok()).unwrap_or(SSH_PORT))
    }

    pub fn ssh_target(&self) -> SshTarget<'_> {
        let parts = UrlParts::of(&self.spelled);
        let login = parts.login.map_or("git", |login| login.trim_start_matches('['));
        let (user, password) = login.split_once(':').map_or((login, None), |(user, password)| (user, Some(password)));
        let path = if parts.scheme.is_empty() {
            let is_in_brackets = self.spelled.split_once(':').is_some_and(|(start, _)| start.contains('['));
            self.spelled.split_once(if is_in_brackets { "]:" } else { ":" }).map_or("", |(_, path)| path)
        } else {
            parts.path
        };
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        // `/~name/` is a user's home folder.
        let path = path.strip_prefix('/').filter(|rest| rest.starts_with('~')).unwrap_or(path);
        SshTarget { user: decoded(user), password: password.map(decoded), path }
    }

    /// Whether a credential template with this URL is for the host of `other`. A bare host stands for all its ports.
    pub fn covers_host_of(&self, other: &Self) -> bool {
        let (own, other) = (UrlParts::of(&self.spelled), other.authority());
        own.host.eq_ignore_ascii_case(other)
            || (own.path.is_empty() && own.host.eq_ignore_ascii_case(split_port(other).0))
    }

    /// Whether a client would take the start of its login for the host. Such a URL must not be used.
    pub fn has_unescaped_login(&self) -> bool {
        UrlParts::of(&self.spelled).login.is_some_and(|login| login.contains(HOST_ENDS))
    }

    /// The whole URL, to connect with. It may hold a secret.
    pub fn expose(&self) -> &str {
        &self.spelled
    }

    pub fn is_oci(&self) -> bool {
        self.spelled.starts_with("oci://")
    }
}

/// The form in which Argo CD compares URLs. Unlike [`RepoId`], it keeps HTTPS and SSH apart.
pub fn argo_cd_form(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let scp = !url.contains("://") && UrlParts::of(&url).transport == Transport::Ssh;
    let url = if scp { url.replacen(':', "/", 1) } else { url };
    let url = url.strip_suffix(".git").unwrap_or(&url);
    url.strip_prefix("ssh://").unwrap_or(url).to_owned()
}

impl fmt::Display for RepoUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = UrlParts::of(&self.spelled);
        f.write_str(parts.scheme)?;
        if let Some(user) = parts.login
            && !parts.has_secret_login()
        {
            write!(f, "{user}@")?;
        }
        if parts.host.is_empty() && parts.login.is_some() {
            f.write_str("[hidden]")?;
        }
        write!(f, "{}{}", parts.host, before_any(parts.path, &['?']))
    }
}

impl fmt::Debug for RepoUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// `text`, without the logins and queries of the URLs in it.
pub fn hide_logins(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find("://") {
        let (before, after) = rest.split_at(start + "://".len());
        shown.push_str(before);
        let scheme = if before.ends_with("ssh://") { "ssh://" } else { "https://" };
        let (url, after) = after.split_at(url_length(scheme, after));
        let parts = UrlParts::after_scheme(scheme, url);
        if let Some(login) = parts.login {
            shown.push_str(if parts.has_secret_login() { "[hidden]" } else { login });
            shown.push('@');
        }
        shown.push_str(parts.host);
        shown.push_str(parts.path);
        if parts.has_query {
            shown.push_str("?[hidden]");
        }
        rest = after;
    }
    shown + rest
}

/// Of the URL whose scheme `text` follows. A comma, a quote or a space ends it, unless that may be inside a password.
fn url_length(scheme: &str, text: &str) -> usize {
    /// A longer login is not looked for, so that a line full of URLs is not read again for each.
    const MAX_LOGIN: usize = 8 << 10;
    let ends_url = |letter: char| letter.is_whitespace() || "\"',".contains(letter);
    let near = &text[..text.floor_char_boundary(MAX_LOGIN)];
    let authority = near.split(|letter| ends_url(letter) || HOST_ENDS.contains(&letter)).next().unwrap_or_default();
    let transport = if scheme == "ssh://" { Transport::Ssh } else { Transport::Http };
    let (name, port) = split_port(authority);
    let has_password = port.is_some_and(|port| port.parse::<u16>().is_err())
        || (name.contains(':') && !name.starts_with('[') && !name.contains("@["))
        || authority.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'));
    let may_be_login = if is_surely_a_host(authority, transport) {
        ""
    } else if has_password {
        before_any(near, &['\n'])
    } else {
        near.split(char::is_whitespace).next().unwrap_or_default()
    };
    let host = may_be_login.rfind('@').unwrap_or(0);
    let mut in_query = false;
    for (offset, letter) in text[host..].char_indices() {
        in_query |= letter == '?';
        // A URL inside this one's path is looked at by itself.
        if ends_url(letter) || (!in_query && text[host + offset..].starts_with("://")) {
            return host + offset;
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_may_look_like_a_port_and_hold_a_space() {
        for password in ["pw:86/a b", "pw[::1/a b"] {
            assert_eq!(
                hide_logins(&format!("at https://u:{password}@git.example/c: gone")),
                "at https://[hidden]@git.example/c: gone"
            );
        }
    }

    #[test]
    fn one_host_and_path_is_one_repository() {
        for url in [
            "https://Git.example/Ops/cfg.git",
            "http://bot:pw@git.example:8080/ops/cfg/",
            "git@git.example:ops/cfg.git",
            "ssh://git@git.example:2222/ops/cfg.git/",
        ] {
            assert_eq!(RepoUrl::new(url).id().0.as_ref(), "git.example/ops/cfg", "{url}");
        }
        assert_eq!(RepoUrl::new("https://[::1]:8443/a").id(), RepoUrl::new("ssh://git@[::1]/a").id());
        assert_ne!(RepoUrl::new("https://git.example/ops/cfg").id(), RepoUrl::new("https://git.example/ops/cfg2").id());
    }

    #[test]
    fn ssh_has_port_22_unless_the_url_names_another() {
        for (url, address) in [
            ("git@git.example:2222/a.git", ("git.example", 22)),
            ("ssh://git@git.example/a.git", ("git.example", 22)),
            ("ssh://git@git.example:2222/a.git", ("git.example", 2222)),
            ("ssh://git@[::1]:2222/a.git", ("::1", 2222)),
            ("ssh://git@[::1]/a.git", ("::1", 22)),
            ("git@[::1]:a.git", ("::1", 22)),
            ("git@[git.example:2222]:a.git", ("git.example", 2222)),
        ] {
            assert_eq!(RepoUrl::new(url).ssh_address(), address, "{url}");
        }
    }

    #[test]
    fn an_ssh_url_has_a_user_and_a_path() {
        for (url, user, path) in [
            ("git@git.example:team/a.git", "git", "team/a.git"),
            ("me@git.example:/srv/a]:b.git", "me", "/srv/a]:b.git"),
            ("git@[git.example:2222]:a.git", "git", "a.git"),
            ("[me@git.example:2222]:a.git", "me", "a.git"),
            ("git@[::1]:a.git", "git", "a.git"),
            ("ssh://git.example/team/a.git", "git", "/team/a.git"),
            ("ssh://me%40corp@git.example:2222/~me/a.git", "me@corp", "~me/a.git"),
        ] {
            let url = RepoUrl::new(url);
            assert_eq!((&*url.ssh_target().user, url.ssh_target().path), (user, path), "{url}");
        }
    }

    #[test]
    fn a_password_is_never_printed() {
        assert_eq!(RepoUrl::new("https://bot:p@ss@git.example/a.git").to_string(), "https://git.example/a.git");
        assert_eq!(format!("{:?}", RepoUrl::new("https://t0ken@git.example/a")), "https://git.example/a");
        assert_eq!(RepoUrl::new("git@git.example:a.git").to_string(), "git@git.example:a.git");
    }

    #[test]
    fn a_login_is_all_up_to_the_last_at_sign() {
        let passwords =
            ["a/b", "a?b", "a#b", "a\\b", "12/b", "/b", "a@b.c/d", "a://b", "a,b/c", "a'b/c", "a b/c", "a:1/b"];
        let logins = passwords
            .into_iter()
            .flat_map(|password| ["bot", "j.doe", "j@corp.example"].map(|user| format!("{user}:{password}")));
        for login in logins.chain(["to/ken".into()]) {
            let spelled = format!("https://{login}@git.example:8443/a.git");
            let url = RepoUrl::new(&spelled);
            assert_eq!(
                format!("{url} {url:?}"),
                "https://git.example:8443/a.git https://git.example:8443/a.git",
                "{login}"
            );
            assert_eq!((&*url.id().0, url.authority()), ("git.example/a", "git.example:8443"), "{login}");
            assert!(url.has_unescaped_login(), "{login}");
            assert_eq!(
                hide_logins(&format!("- '{spelled}'\n- a@b")),
                "- 'https://[hidden]@git.example:8443/a.git'\n- a@b"
            );
        }
        assert_eq!(RepoUrl::new("ssh://bot:a/b@git.example/a").to_string(), "ssh://git.example/a");
        assert_eq!(RepoUrl::new("bot:a/b@git.example/a").to_string(), "git.example/a");
        assert_eq!(RepoUrl::new("https://git:3000/a?user=a@b&token=t").to_string(), "https://[hidden]");
        for (text, shown) in [
            ("ssh://bot:pw@git.example/a", "ssh://[hidden]@git.example/a"),
            ("https://git:3000/a?user=a@b&token=t", "https://[hidden]@?[hidden]"),
            ("https://a.example/b?user=a@b&token=t, c", "https://a.example/b?[hidden], c"),
            ("secrets://https://bot:a/b@a.example/c", "secrets://[hidden]@a.example/c"),
            ("https://a.example/b;https://t0ken@c.example", "https://a.example/b;https://[hidden]@c.example"),
        ] {
            assert_eq!(hide_logins(text), shown);
        }
    }

    #[test]
    fn an_at_sign_after_what_is_surely_a_host_is_part_of_the_path() {
        for spelled in [
            "https://cdn.example/gh/ops/cfg@v1/values.yaml",
            "https://127.0.0.1:8443/~a@b/cfg.git",
            "https://[::1]:8443/a@b",
            "ssh://git@git.example:2222/a@b",
            "git@git.example:a@b",
            "oci://reg.example/chart@sha256:00",
            "file:///srv/a@b",
            "/srv/a@b",
        ] {
            let url = RepoUrl::new(spelled);
            assert_eq!([url.to_string(), hide_logins(spelled)], [spelled; 2]);
            assert!(!url.has_unescaped_login(), "{spelled}");
        }
        assert!(!RepoUrl::new("https://bot:a%2Fb@c@git.example/a").has_unescaped_login());
        let commented = "url: https://git.example:8443/a # ask ops@corp.example";
        assert_eq!(hide_logins(commented), commented);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn no_piece_of_a_password_is_shown(password in "[XY1/?#@:=&.,'\"é\\\\\\[\\]]{1,10}", user in "bot|j\\.doe") {
            let spelled = format!("https://{user}:{password}@git.example/a");
            let url = RepoUrl::new(&spelled);
            let shown = format!("{url} {:?} {} {}", url.id(), url.authority(), hide_logins(&spelled));
            assert!(!shown.contains(['X', 'Y', '1']), "{shown}");
        }
    }

    #[test]
    fn argo_cd_unifies_only_the_two_ssh_forms() {
        assert_eq!(argo_cd_form("git@Git.example:Ops/Cfg.git"), argo_cd_form("ssh://git@git.example/ops/cfg"));
        assert_eq!(argo_cd_form("https://git.example/ops/cfg.git/"), "https://git.example/ops/cfg.git/");
        assert_eq!(argo_cd_form("ssh://git@git.example:22/ops/cfg"), "git@git.example:22/ops/cfg");
    }
}
