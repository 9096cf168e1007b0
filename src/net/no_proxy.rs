//! The hosts that go around a proxy, in the syntax of Go's `NO_PROXY`, which is Argo CD's `noProxy` too.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

enum Hosts {
    All,
    Network(IpNet),
    Address(IpAddr),
    /// The name and all below it.
    Domain(String),
    /// Only those below it.
    Below(String),
}

struct Entry {
    hosts: Hosts,
    port: Option<u16>,
}

pub(super) struct NoProxy(Vec<Entry>);

impl NoProxy {
    /// An entry that cannot be read is passed over.
    pub(super) fn new(list: &str) -> Self {
        Self(list.split(',').filter_map(|entry| Entry::parse(entry.trim())).collect())
    }

    pub(super) fn contains(&self, url: &Url) -> bool {
        let Some(host) = url.host() else { return false };
        let is_for_port = |entry: &Entry| entry.port.is_none() || entry.port == url.port_or_known_default();
        self.0.iter().any(|entry| is_for_port(entry) && entry.hosts.contain(&host))
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Self> {
        if text == "*" {
            return Some(Self { hosts: Hosts::All, port: None });
        }
        if let Ok(network) = text.parse() {
            return Some(Self { hosts: Hosts::Network(network), port: None });
        }
        if let Ok(address) = text.parse() {
            return Some(Self { hosts: Hosts::Address(address), port: None });
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, Some(port.parse().ok()?)),
            _ => (text, None),
        };
        let parent = host.strip_prefix("*.").or(host.strip_prefix('.'));
        let hosts = match (Host::parse(parent.unwrap_or(host)).ok()?, parent) {
            (Host::Domain(name), Some(_)) => Hosts::Below(name),
            (Host::Domain(name), None) => Hosts::Domain(name),
            (Host::Ipv4(address), None) => Hosts::Address(address.into()),
            (Host::Ipv6(address), None) => Hosts::Address(address.into()),
            (_, Some(_)) => return None,
        };
        Some(Self { hosts, port })
    }
}

impl Hosts {
    fn contain(&self, host: &Host<&str>) -> bool {
        match *host {
            Host::Domain(name) => self.contain_name(name),
            Host::Ipv4(address) => self.contain_address(address.into()),
            Host::Ipv6(address) => self.contain_address(address.to_canonical()),
        }
    }

    fn contain_name(&self, name: &str) -> bool {
        let is_below = |parent: &str| name.strip_suffix(parent).is_some_and(|start| start.ends_with('.'));
        match self {
            Self::All => true,
            Self::Domain(domain) => name == domain || is_below(domain),
            Self::Below(domain) => is_below(domain),
            Self::Network(_) | Self::Address(_) => false,
        }
    }

    fn contain_address(&self, address: IpAddr) -> bool {
        match self {
            Self::All => true,
            Self::Network(network) => network.contains(&address),
            Self::Address(own) => own.to_canonical() == address,
            Self::Domain(_) | Self::Below(_) => false,
        }
    }
}

#[cfg(test)]
#[test]
fn entries_match_as_in_go() {
    for (list, direct, proxied) in [
        ("a, *", "git.example 10.0.0.1:8 [::1]", ""),
        ("Corp.example", "corp.example a.b.corp.example:8", "xcorp.example example"),
        (".corp.example", "a.corp.example", "corp.example"),
        ("*.corp.example:8443", "a.corp.example:8443", "a.corp.example corp.example:8443"),
        ("git.example:443", "git.example git.example:443", "git.example:8443"),
        ("10.0.0.1:8443 ,\n10.0.0.2", "10.0.0.1:8443 10.0.0.2:8", "10.0.0.1 10.0.0.3"),
        ("10.1.2.3/16,fd00::/8", "10.1.9.9:8 [fd00::1]", "10.2.0.1 [fe00::1] git.example"),
        ("::1,[fd00::1]:8,[fd00::2]", "[::1]:8 [fd00::1]:8 [fd00::2]", "[fd00::1]"),
        ("bücher.example", "xn--bcher-kva.example", "bucher.example"),
        (",:443,.,*.,git.example:x,git*,*:443,10.0.0.0/99", "", "git.example 10.0.0.0"),
    ] {
        for (hosts, wanted) in [(direct, true), (proxied, false)] {
            for host in hosts.split_whitespace() {
                let url = format!("https://{host}/a").parse().unwrap();
                assert_eq!(NoProxy::new(list).contains(&url), wanted, "{host} in {list}");
            }
        }
    }
}
