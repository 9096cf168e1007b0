//! The keys that a `known_hosts` file has for one host, by OpenSSH's rules and Go's. libssh2 knows no patterns.

use aws_lc_rs::hmac;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

const KINDS: [&str; 5] =
    ["ssh-ed25519", "ssh-rsa", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521"];

pub(super) struct HostKey {
    pub kind: &'static str,
    pub bytes: Vec<u8>,
}

/// A line that cannot be read is passed over. A key that any line revokes is revoked for all hosts.
pub(super) fn keys_for(known_hosts: &str, host: &str, port: u16) -> Vec<HostKey> {
    // As OpenSSH does, a name with no port serves for all ports. Go also reads `host:port`.
    let names = [format!("[{host}]:{port}"), format!("{host}:{port}"), host.to_owned()];
    let (mut keys, mut revoked) = (Vec::new(), Vec::new());
    for line in known_hosts.lines() {
        let fields: Vec<_> = line.trim_start_matches('\u{feff}').split_whitespace().take(4).collect();
        match fields[..] {
            ["@revoked", _, _, key] => revoked.extend(BASE64_STANDARD.decode(key)),
            [hosts, kind, key, ..] if !hosts.starts_with(['#', '@']) && is_for(hosts, &names) => {
                if let Some(kind) = KINDS.into_iter().find(|known| *known == kind)
                    && let Ok(bytes) = BASE64_STANDARD.decode(key)
                {
                    keys.push(HostKey { kind, bytes });
                }
            }
            _ => {}
        }
    }
    keys.retain(|key| !revoked.contains(&key.bytes));
    keys
}

/// `hosts` is a line's first field.
fn is_for(hosts: &str, names: &[String]) -> bool {
    if let Some(hashed) = hosts.strip_prefix("|1|") {
        return names.iter().any(|name| is_hash_of(hashed, name) || is_hash_of(hashed, &name.to_ascii_lowercase()));
    }
    let fits = |pattern: &str| names.iter().any(|name| matches(pattern.as_bytes(), name.as_bytes()));
    let is_excluded = hosts.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(fits);
    !is_excluded && hosts.split(',').any(fits)
}

/// `hashed` is `salt|hash`.
fn is_hash_of(hashed: &str, name: &str) -> bool {
    let Some((salt, hash)) = hashed.split_once('|') else { return false };
    let (Ok(salt), Ok(hash)) = (BASE64_STANDARD.decode(salt), BASE64_STANDARD.decode(hash)) else { return false };
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt), name.as_bytes(), &hash).is_ok()
}

/// `*` and `?` are the only wildcards, and case does not count.
fn matches(pattern: &[u8], name: &[u8]) -> bool {
    let (mut in_pattern, mut in_name) = (0, 0);
    // Just after the last `*`, and how much of the name has gone by there.
    let mut star = None;
    while let Some(letter) = name.get(in_name) {
        match pattern.get(in_pattern) {
            Some(b'*') => {
                in_pattern += 1;
                star = Some((in_pattern, in_name));
            }
            Some(own) if *own == b'?' || own.eq_ignore_ascii_case(letter) => {
                in_pattern += 1;
                in_name += 1;
            }
            _ => {
                let Some((after_star, gone_by)) = star else { return false };
                (in_pattern, in_name) = (after_star, gone_by + 1);
                star = Some((in_pattern, in_name));
            }
        }
    }
    pattern[in_pattern..].iter().all(|own| *own == b'*')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_for_the_hosts_that_its_patterns_name() {
        for (hosts, known, unknown) in [
            ("git.example", "git.example:22 GIT.example:2222", "git.example.org:22 a.git.example:22"),
            ("a,git.example,b", "git.example:22", "example:22"),
            ("*.example", "a.b.example:22", "example:22 a.example.org:22"),
            ("g?t*.ex*e", "git.example:22 got-1.ex.exe:22", "gt.example:22 git.examples:22"),
            ("[10.0.0.*]:2222", "10.0.0.7:2222", "10.0.0.7:22 10.0.0.7:22222 10.0.1.7:2222"),
            ("[git.example]:*", "git.example:22 git.example:7", "other.example:7"),
            ("git.example:2222", "git.example:2222", "git.example:22"),
            ("[::1]:2222,fd00::*", "::1:2222 fd00::7:22", "::1:22"),
            ("*.example,!bad.example", "git.example:22", "bad.example:22 bad.example:2222"),
            ("![git.example]:2222,*", "git.example:22", "git.example:2222"),
            ("!bad.example", "", "git.example:22 bad.example:22"),
            (
                "|1|3wMou2AxFsFsbLtcKviAHDcMqO8=|6VsP8KAYAFwbXqNvHnE4HeUgkW0=",
                "git.example:22 Git.example:22",
                "other.example:22",
            ),
            ("|1|jMXjEtCb9Ghgx2qesV6VhBTaxKQ=|mdejimEAPKlOOry386zD5AlkFC8=", "git.example:2222", "git.example:22"),
            ("|1|AAAA", "", "git.example:22"),
            ("#*,*", "", "git.example:22"),
            ("@cert-authority *", "", "git.example:22"),
        ] {
            for (addresses, wanted) in [(known, 1), (unknown, 0)] {
                for (host, port) in addresses.split_whitespace().filter_map(|address| address.rsplit_once(':')) {
                    let keys = keys_for(&format!("{hosts}\tssh-ed25519 AAAA me\r\n"), host, port.parse().unwrap());
                    assert_eq!(keys.len(), wanted, "{host}:{port} in {hosts}");
                }
            }
        }
    }

    #[test]
    fn a_revoked_key_is_left_out_wherever_its_line_stands() {
        let text = "@revoked * ssh-rsa AQID\nh ssh-rsa AQID\nh ssh-rsa BAUG\nh ssh-rsa BwgJ\nh ssh-rsa !\nh\n\
                    @revoked other ssh-rsa BwgJ lost";
        assert_eq!(keys_for(text, "h", 22).into_iter().map(|key| key.bytes).collect::<Vec<_>>(), [[4, 5, 6]]);
    }
}
