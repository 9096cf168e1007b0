//! The proxy for a request: a Secret's, or else the environment's.

use url::Url;

use super::error::Error;
use super::no_proxy::NoProxy;
use crate::model::RepoUrl;

pub(super) struct Proxies {
    for_http: Option<Url>,
    for_https: Option<Url>,
    exceptions: NoProxy,
}

fn address(text: &str) -> Result<Url, Error> {
    if RepoUrl::new(text).has_unescaped_login() {
        return Err(Error::Setup("the proxy's login holds a `/`, `?` or `#` that is not escaped"));
    }
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    let scheme = scheme.to_ascii_lowercase();
    let scheme = match scheme.as_str() {
        // In Go the proxy looks up the host's name under either scheme.
        "socks5" => "socks5h",
        known @ ("http" | "https" | "socks5h" | "socks4" | "socks4a") => known,
        _ => return Err(Error::Setup("the proxy's scheme is none of `http`, `https` and `socks5`")),
    };
    let url = Url::parse(&format!("{scheme}://{rest}")).ok().filter(Url::has_host);
    url.ok_or(Error::Setup("the proxy is not a URL"))
}

impl Proxies {
    pub(super) fn one(proxy: &str, exceptions: &str) -> Result<Self, Error> {
        let proxy = Some(address(proxy)?);
        Ok(Self { for_http: proxy.clone(), for_https: proxy, exceptions: NoProxy::new(exceptions) })
    }

    /// A variable that names no proxy is passed over, as in Go.
    pub(super) fn from_variables(read: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name: &str| {
            let spellings = [name.to_owned(), name.to_ascii_lowercase()];
            spellings.iter().filter_map(|name| read(name)).find(|text| !text.is_empty())
        };
        let proxy = |name| address(variable(name)?.trim()).ok();
        Self {
            for_http: proxy("HTTP_PROXY").or_else(|| proxy("ALL_PROXY")),
            for_https: proxy("HTTPS_PROXY").or_else(|| proxy("ALL_PROXY")),
            exceptions: NoProxy::new(&variable("NO_PROXY").unwrap_or_default()),
        }
    }

    pub(super) fn for_url(&self, url: &Url) -> Option<Url> {
        let proxy = if url.scheme() == "https" { &self.for_https } else { &self.for_http };
        proxy.as_ref().filter(|_| !self.exceptions.contains(url)).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_is_http_unless_it_says_otherwise() {
        for (text, url) in [
            ("proxy.example:3128", "http://proxy.example:3128/"),
            ("bot:pw@proxy.example:3128", "http://bot:pw@proxy.example:3128/"),
            ("HTTPS://proxy.example", "https://proxy.example/"),
            ("socks5://bot:pw@proxy.example:1080", "socks5h://bot:pw@proxy.example:1080"),
        ] {
            assert_eq!(address(text).unwrap().as_str(), url);
        }
        for text in ["ftp://proxy.example", "socks5://", "http://a b", "http://bot:a/b@proxy.example"] {
            assert!(address(text).is_err(), "{text}");
        }
    }

    #[test]
    fn each_scheme_has_its_variable_in_either_case() {
        let set = [("HTTPS_PROXY", ""), ("https_proxy", "secure"), ("ALL_PROXY", "all"), ("no_proxy", "near:443")];
        let proxies = Proxies::from_variables(|name| Some(set.iter().find(|(own, _)| *own == name)?.1.to_owned()));
        let chosen = ["https://far", "https://near", "http://near"].map(|url| proxies.for_url(&url.parse().unwrap()));
        assert_eq!(chosen, ["http://secure".parse().ok(), None, "http://all".parse().ok()]);
    }
}
