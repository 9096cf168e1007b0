//! Where notices go. Its URL is a secret, so no message repeats it.

use std::fmt;

use url::Url;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Service {
    Slack,
    Teams,
    Json,
}

impl Service {
    const ALL: [Self; 3] = [Self::Slack, Self::Teams, Self::Json];

    /// The service that `text` starts with, and what follows its `=`.
    fn split(text: &str) -> Option<(Self, &str)> {
        let (name, rest) = text.split_once('=')?;
        Some((Self::ALL.into_iter().find(|service| name.eq_ignore_ascii_case(&service.to_string()))?, rest))
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Slack => "slack",
            Self::Teams => "teams",
            Self::Json => "json",
        })
    }
}

pub struct Receiver {
    pub(super) service: Service,
    pub(super) url: Url,
}

impl Receiver {
    /// Each text has one or more `SERVICE=URL`, with white space or commas between them.
    pub fn parse_all(texts: &[String]) -> Result<Vec<Self>, String> {
        let mut items = Vec::<String>::new();
        for word in texts.iter().flat_map(|text| text.split_whitespace()) {
            for (position, piece) in word.trim_matches(',').split(',').enumerate() {
                match items.last_mut() {
                    // A URL may hold a comma.
                    Some(last) if position > 0 && !piece.contains("=http") => *last = format!("{last},{piece}"),
                    _ if piece.is_empty() => {}
                    _ => items.push(piece.to_owned()),
                }
            }
        }
        let parse = |(position, item): (usize, &String)| {
            Self::parse(item).map_err(|why| format!("--notify or TAGWRIGHT_NOTIFY: receiver {} {why}", position + 1))
        };
        items.iter().enumerate().map(parse).collect()
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let (service, url) =
            Service::split(text).ok_or("names no service; write `slack=URL`, `teams=URL` or `json=URL`")?;
        match Url::parse(url) {
            Ok(url) if matches!(url.scheme(), "https" | "http") => Ok(Self { service, url }),
            _ => Err("has no usable URL; give the whole address, from `https://` on"),
        }
    }
}

#[cfg(test)]
#[test]
fn receivers_are_told_apart_and_a_mistake_does_not_show_the_address() {
    let parse = |text: &str| {
        let receivers = Receiver::parse_all(&[text.to_owned()])?;
        Ok::<_, String>(
            receivers.iter().map(|one| format!("{} {}", one.service, one.url)).collect::<Vec<_>>().join(" | "),
        )
    };
    for between in [",", " ", ", ", "\r\n"] {
        let parsed = parse(&format!("Slack=https://a.example/x,y{between}json=http://b.example/?sig=1\n"));
        assert_eq!(parsed.unwrap(), "slack https://a.example/x,y | json http://b.example/?sig=1");
    }
    for wrong in [
        "https://a.example/?sig=secret",
        "mail=https://a.example/secret",
        "teams=a.example/secret",
        "json=file:///secret",
    ] {
        assert!(parse(wrong).is_err_and(|why| why.contains("receiver 1") && !why.contains("secret")), "{wrong}");
    }
}
