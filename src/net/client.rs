//! One pooled client for each way of trusting and reaching a host.

use std::sync::Arc;
use std::time::Duration;

use quick_cache::sync::Cache;
use reqwest::{Certificate, Client, Identity, NoProxy, Proxy};

use super::error::Error;
use crate::model::RepoUrl;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const QUICK_CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// By default: the system's roots or `SSL_CERT_FILE`, and the proxy variables. It may hold secrets, so it is not `Debug`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Profile {
    /// PEM, trusted besides the system's roots.
    pub roots: Option<Arc<[u8]>>,
    pub insecure: bool,
    /// A client certificate and its key, as PEM.
    pub identity: Option<Arc<[u8]>>,
    /// Replaces the proxy variables: its URL, and the hosts that go around it.
    pub proxy: Option<(Arc<str>, Arc<str>)>,
    /// Plain HTTP to this very machine: no proxy could reach it, and it needs no roots.
    pub direct: bool,
    /// For a host that we can do without, and to which many networks drop all traffic.
    pub quick: bool,
    /// Redirects are not followed, and a compressed body is not unpacked.
    pub verbatim: bool,
    /// Redirects are not followed.
    pub no_redirects: bool,
}

pub fn host_and_port(url: &url::Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}

pub struct Http {
    clients: Cache<Profile, Client>,
}

impl Default for Http {
    fn default() -> Self {
        Self { clients: Cache::new(256) }
    }
}

impl Http {
    pub fn client(&self, profile: &Profile) -> Result<Client, Error> {
        self.clients.get_or_insert_with(profile, || profile.build())
    }
}

impl Profile {
    pub fn own_roots(&self) -> Result<Vec<Certificate>, Error> {
        let Some(pem) = &self.roots else { return Ok(Vec::new()) };
        Certificate::from_pem_bundle(pem)
            .ok()
            .filter(|roots| !roots.is_empty())
            .ok_or(Error::Setup("the CA bundle holds no PEM certificate"))
    }

    fn build(&self) -> Result<Client, Error> {
        let mut builder = Client::builder()
            .user_agent(concat!("tagwright/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(if self.quick { QUICK_CONNECT_TIMEOUT } else { CONNECT_TIMEOUT })
            .referer(false)
            .tls_certs_merge(self.own_roots()?)
            .tls_danger_accept_invalid_certs(self.insecure);
        if let Some(pem) = &self.identity {
            builder = builder.identity(
                Identity::from_pem(pem).map_err(|_| Error::Setup("the client certificate or its key is not PEM"))?,
            );
        }
        if let Some((url, exceptions)) = &self.proxy {
            if RepoUrl::new(url).has_unescaped_login() {
                return Err(Error::Setup("the proxy's login holds a `/`, `?` or `#` that is not escaped"));
            }
            let proxy = Proxy::all(&**url).map_err(|_| Error::Setup("the proxy is not a URL"))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(exceptions)));
        }
        if self.verbatim {
            builder = builder.redirect(reqwest::redirect::Policy::none()).no_gzip();
        }
        if self.no_redirects {
            builder = builder.redirect(reqwest::redirect::Policy::none());
        }
        if self.direct {
            builder = builder.no_proxy().tls_certs_only([]);
        }
        Ok(builder.build()?)
    }
}
