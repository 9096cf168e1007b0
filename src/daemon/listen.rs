//! Listening sockets, plain or with TLS.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum_server::tls_rustls::RustlsConfig;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::tasks::Tasks;

/// For a client that connects and says nothing.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const RELOAD_EVERY: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy)]
pub struct Address {
    /// With none, all addresses.
    pub host: Option<IpAddr>,
    pub port: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsVersion {
    Twelve,
    Thirteen,
}

#[derive(Debug, Clone)]
pub struct Tls {
    /// Holds `tls.crt` and `tls.key`. Without them, a certificate is made up.
    pub folder: PathBuf,
    pub versions: std::ops::RangeInclusive<TlsVersion>,
    /// For TLS 1.2, by their IANA names; with none, the library's.
    pub ciphers: Vec<String>,
    pub http2: bool,
}

/// A certificate chain and its key, as PEM.
type Pair = (Vec<u8>, Vec<u8>);

fn mounted(folder: &Path) -> Option<Pair> {
    std::fs::read(folder.join("tls.crt")).ok().zip(std::fs::read(folder.join("tls.key")).ok())
}

impl Tls {
    fn config(&self, pair: Option<Pair>) -> Result<Arc<ServerConfig>, Box<dyn std::error::Error>> {
        let made_up = || {
            rcgen::generate_simple_self_signed(["localhost".to_owned()])
                .map(|made| (made.cert.pem().into(), made.signing_key.serialize_pem().into()))
        };
        let (chain, key) = pair.map_or_else(made_up, Ok)?;
        let mut provider = rustls::crypto::aws_lc_rs::default_provider();
        let name = |suite: &rustls::SupportedCipherSuite| format!("{:?}", suite.suite());
        let is_named = |suite: &rustls::SupportedCipherSuite| {
            self.ciphers.iter().any(|cipher| name(suite).starts_with(cipher.as_str()))
        };
        provider.cipher_suites.retain(|suite| suite.tls13().is_some() || self.ciphers.is_empty() || is_named(suite));
        let all = [(TlsVersion::Twelve, &rustls::version::TLS12), (TlsVersion::Thirteen, &rustls::version::TLS13)];
        let versions: Vec<_> = all
            .into_iter()
            .filter(|(version, _)| self.versions.contains(version))
            .map(|(_, version)| version)
            .collect();
        let builder = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(&versions)?
            .with_no_client_auth();
        let mut config = builder.with_single_cert(
            CertificateDer::pem_slice_iter(&chain).collect::<Result<_, _>>()?,
            PrivateKeyDer::from_pem_slice(&key)?,
        )?;
        config.alpn_protocols = self.http2.then(|| b"h2".to_vec()).into_iter().chain([b"http/1.1".to_vec()]).collect();
        Ok(Arc::new(config))
    }

    /// Follows the mounted files, so that a renewed certificate needs no restart.
    fn live_config(&self, tasks: &mut Tasks) -> Result<RustlsConfig, String> {
        let (tls, mut last) = (self.clone(), mounted(&self.folder));
        let unusable = |tls: &Self, error| {
            format!(
                "TLS cannot be set up with these versions and ciphers and the files in {}: {error}",
                tls.folder.display()
            )
        };
        let live = RustlsConfig::from_config(self.config(last.clone()).map_err(|error| unusable(self, error))?);
        let handle = live.clone();
        tasks.spawn("the reloading of the certificate", async move {
            loop {
                tokio::time::sleep(RELOAD_EVERY).await;
                let now = mounted(&tls.folder);
                if now.is_some() && std::mem::replace(&mut last, now.clone()) != now {
                    tls.config(now).map_or_else(
                        |error| tracing::warn!("{}", unusable(&tls, error)),
                        |config| handle.reload_from_config(config),
                    );
                }
            }
        });
        Ok(live)
    }
}

pub fn bind(what: &str, Address { host, port }: Address) -> Result<TcpListener, String> {
    let everywhere = [IpAddr::from(Ipv6Addr::UNSPECIFIED), Ipv4Addr::UNSPECIFIED.into()];
    let addresses: Vec<_> = host
        .map_or(everywhere.to_vec(), |host| vec![host])
        .into_iter()
        .map(|host| std::net::SocketAddr::new(host, port))
        .collect();
    TcpListener::bind(&addresses[..]).map_err(|error| format!("{what} cannot be served on port {port}: {error}"))
}

/// Binds now, so that a port in use stops the start, and serves in the background.
pub(super) fn serve(
    tasks: &mut Tasks,
    what: &'static str,
    address: Address,
    tls: Option<&Tls>,
    routes: axum::Router,
) -> Result<(), String> {
    serve_on(tasks, what, bind(what, address)?, tls, routes)
}

pub(super) fn serve_on(
    tasks: &mut Tasks,
    what: &'static str,
    listener: TcpListener,
    tls: Option<&Tls>,
    routes: axum::Router,
) -> Result<(), String> {
    let server = listener
        .set_nonblocking(true)
        .and_then(|()| axum_server::from_tcp(listener))
        .map_err(|error| format!("{what} cannot be served: {error}"))?
        .first_request_timeout(FIRST_REQUEST_TIMEOUT);
    let (tls, service) = (tls.map(|tls| tls.live_config(tasks)).transpose()?, routes.into_make_service());
    tasks.spawn(format!("the server for {what}"), async move {
        let ended = match tls {
            Some(config) => server.acceptor(axum_server::tls_rustls::RustlsAcceptor::new(config)).serve(service).await,
            None => server.serve(service).await,
        };
        ended.map_or_else(|error| error.to_string(), |()| "it was shut down".to_owned())
    });
    Ok(())
}
