//! One pooled client for each way of trusting and reaching a host.

use std::sync::Arc;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Identity, Proxy};
use rustls::pki_types::CertificateDer;

use super::error::Error;
use super::proxy::Proxies;
use super::redirect::within_one_host;
use super::tls;
use crate::runtime::{Cache, lifetime};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const QUICK_CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const IDLE_CONNECTION_LIFETIME: Duration = Duration::from_secs(90);

/// By default: the system's roots or `SSL_CERT_FILE`, and the proxy variables. It may hold secrets, so it is not `Debug`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Profile {
    /// PEM, trusted besides the system's roots: CAs, or the host's own certificate.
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
    /// Redirects are not followed. By default they are, as far as a login may go.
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
    pub fn own_roots(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        let Some(pem) = &self.roots else { return Ok(Vec::new()) };
        tls::certificates(pem).ok_or(Error::Setup("the CA bundle holds no PEM certificate"))
    }

    fn build(&self) -> Result<Client, Error> {
        let mut builder = Client::builder()
            .user_agent(concat!("tagwright/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(if self.quick { QUICK_CONNECT_TIMEOUT } else { CONNECT_TIMEOUT })
            .pool_idle_timeout(lifetime(IDLE_CONNECTION_LIFETIME))
            .referer(false);
        builder = builder.redirect(if self.verbatim || self.no_redirects { Policy::none() } else { within_one_host() });
        if self.verbatim {
            builder = builder.no_gzip();
        }
        if self.direct {
            return Ok(builder.no_proxy().tls_certs_only([]).build()?);
        }
        let proxies = match &self.proxy {
            Some((url, exceptions)) => Proxies::one(url, exceptions)?,
            None => Proxies::from_variables(|name| std::env::var(name).ok()),
        };
        Ok(self.with_tls(builder)?.proxy(Proxy::custom(move |url| proxies.for_url(url))).build()?)
    }

    fn with_tls(&self, mut builder: ClientBuilder) -> Result<ClientBuilder, Error> {
        if !self.insecure {
            return Ok(builder.tls_backend_preconfigured(tls::config(self.own_roots()?, self.identity.as_deref())?));
        }
        if let Some(pem) = &self.identity {
            builder = builder.identity(Identity::from_pem(pem).map_err(|_| tls::BAD_IDENTITY)?);
        }
        Ok(builder.tls_danger_accept_invalid_certs(true))
    }
}
