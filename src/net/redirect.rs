//! Where a redirect may lead. Most callers follow it by themselves: the client would drop the login on the way to HTTPS,
//! and would turn a write into a `GET`.

use http::header::LOCATION;
use http::{HeaderMap, Method, StatusCode};
use reqwest::redirect::Policy;
use url::Url;

pub const MAX_REDIRECTS: usize = 10;

/// Where the same request is to be sent instead, if the answer says so.
pub fn redirect_target(method: &Method, from: &Url, status: StatusCode, headers: &HeaderMap) -> Option<Url> {
    let is_moved = match status.as_u16() {
        301 | 302 | 307 | 308 => true,
        303 => method == Method::GET,
        _ => false,
    };
    if !is_moved {
        return None;
    }
    let mut target = from.join(std::str::from_utf8(headers.get(LOCATION)?.as_bytes()).ok()?).ok()?;
    target.set_username("").ok()?;
    target.set_password(None).ok()?;
    matches!(target.scheme(), "http" | "https").then_some(target)
}

/// Whether a login for `home` may go to `url`: to the same origin, or from HTTP to HTTPS on the same host.
pub fn shares_login(home: &Url, url: &Url) -> bool {
    let is_upgrade = home.scheme() == "http" && url.scheme() == "https" && home.host() == url.host();
    is_upgrade || home.origin() == url.origin()
}

/// For a request that may have a secret in any header or in its body. A redirect to another host is its answer.
pub(super) fn within_one_host() -> Policy {
    Policy::custom(|attempt| match attempt.previous() {
        earlier @ [home, ..] if earlier.len() <= MAX_REDIRECTS && shares_login(home, attempt.url()) => attempt.follow(),
        _ => attempt.stop(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_leaves_its_origin_only_for_https_on_the_same_host() {
        for (home, url, wanted) in [
            ("https://git.example/a", "https://git.example:443/b", true),
            ("http://git.example/a", "https://git.example/a", true),
            ("http://git.example:8080/a", "https://git.example:8443/a", true),
            ("http://git.example/a", "http://git.example:8080/a", false),
            ("http://git.example/a", "https://www.git.example/a", false),
            ("https://git.example/a", "https://git.example:8443/a", false),
            ("https://git.example/a", "http://git.example/a", false),
        ] {
            assert_eq!(shares_login(&home.parse().unwrap(), &url.parse().unwrap()), wanted, "{home} to {url}");
        }
    }

    #[test]
    fn a_write_is_not_repeated_after_a_303() {
        let target = |method, status, location: &str| {
            let headers = HeaderMap::from_iter([(LOCATION, location.parse().unwrap())]);
            let (from, status) = ("https://git.example/a/b".parse().unwrap(), StatusCode::from_u16(status).unwrap());
            redirect_target(&method, &from, status, &headers).map(String::from)
        };
        assert_eq!(target(Method::POST, 301, "/c?d").unwrap(), "https://git.example/c?d");
        assert_eq!(target(Method::GET, 303, "//bot:pw@other.example").unwrap(), "https://other.example/");
        for (status, location) in [(303, "/c"), (201, "/c"), (307, "file:///c"), (307, "ftp://git.example")] {
            assert_eq!(target(Method::POST, status, location), None, "{status} {location}");
        }
    }
}
