//! One private CA, a small HTTPS server whose answers are a plain function, and a client that trusts both.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use axum_server::tls_rustls::RustlsConfig;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use serde_json::Value;

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// As PEM: the CA, and a certificate for 127.0.0.1 and localhost with its key.
pub struct Certificates {
    pub ca: String,
    pub certificate: String,
    pub key: String,
}

pub static TLS: LazyLock<Certificates> = LazyLock::new(|| {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(DnType::CommonName, "test CA");
    let ca = CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate =
        CertificateParams::new(["127.0.0.1".into(), "localhost".into()]).unwrap().signed_by(&key, &ca).unwrap();
    Certificates { ca: ca.pem(), certificate: certificate.pem(), key: key.serialize_pem() }
});

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub method: String,
    /// With the query. For the client, a whole URL.
    pub path: String,
    pub headers: http::HeaderMap,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, Default)]
pub struct Response {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub body: Vec<u8>,
}

fn header<'a>(headers: &'a http::HeaderMap, name: &str) -> &'a str {
    headers.get(name).map_or("", |value| value.to_str().unwrap())
}

impl Request {
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self { method: method.into(), path: url.into(), ..Self::default() }
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(name, value.parse().unwrap());
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn header(&self, name: &str) -> &str {
        header(&self.headers, name)
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let pairs = url::form_urlencoded::parse(self.path.split_once('?')?.1.as_bytes());
        pairs.into_iter().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    /// A field of a form in the body, or "".
    pub fn field(&self, name: &str) -> String {
        url::form_urlencoded::parse(&self.body).find(|(key, _)| key == name).unwrap_or_default().1.into_owned()
    }

    /// The status is 0 if nothing answers. Any certificate is accepted: what listens on loopback is ours.
    pub fn send(self) -> Response {
        static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
            reqwest::Client::builder()
                .no_proxy()
                .tls_danger_accept_invalid_certs(true)
                .timeout(std::time::Duration::from_mins(1))
                .build()
                .unwrap()
        });
        let exchange = async {
            let response = CLIENT
                .request(self.method.parse().unwrap(), self.path)
                .headers(self.headers)
                .body(self.body)
                .send()
                .await?;
            Ok(Response {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                body: response.bytes().await?.into(),
            })
        };
        RUNTIME.handle().block_on(exchange).unwrap_or_else(|error: reqwest::Error| Response::new(0, error.to_string()))
    }
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, body: body.into(), ..Self::default() }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(http::HeaderName::try_from(name).unwrap(), value.parse().unwrap());
        self
    }

    pub fn header(&self, name: &str) -> &str {
        header(&self.headers, name)
    }

    pub fn of(json: &Value) -> Self {
        Self::new(200, json.to_string())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("{}: {}", self.status, self.text()))
    }
}

pub struct Server {
    /// With its port.
    pub host: String,
    task: tokio::task::AbortHandle,
}

impl Server {
    pub fn start(respond: impl Fn(Request) -> Response + Send + Sync + 'static) -> Self {
        Self::with_certificate(&TLS.certificate, &TLS.key, respond)
    }

    /// Both are PEM.
    pub fn with_certificate(
        certificate: &str,
        key: &str,
        respond: impl Fn(Request) -> Response + Send + Sync + 'static,
    ) -> Self {
        let tls = RUNTIME.block_on(RustlsConfig::from_pem(certificate.into(), key.into()));
        Self::serve(Some(tls.unwrap()), respond)
    }

    /// It answers only clients with a certificate of our CA.
    pub fn for_known_clients(respond: impl Fn(Request) -> Response + Send + Sync + 'static) -> Self {
        let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(der(&TLS.ca)).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![der(&TLS.certificate)], PrivateKeyDer::from_pem_slice(TLS.key.as_bytes()).unwrap());
        Self::serve(Some(RustlsConfig::from_config(config.unwrap().into())), respond)
    }

    pub fn without_tls(respond: impl Fn(Request) -> Response + Send + Sync + 'static) -> Self {
        Self::serve(None, respond)
    }

    fn serve(tls: Option<RustlsConfig>, respond: impl Fn(Request) -> Response + Send + Sync + 'static) -> Self {
        let respond = Arc::new(respond);
        let routes = axum::Router::new().fallback(|request: axum::extract::Request| async move {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default().into();
            let request = Request {
                method: head.method.to_string(),
                path: head.uri.path_and_query().unwrap().to_string(),
                headers: head.headers,
                body,
            };
            let mut response = tokio::task::spawn_blocking(move || respond(request)).await.unwrap();
            for own in ["content-length", "transfer-encoding", "connection"] {
                response.headers.remove(own);
            }
            (http::StatusCode::from_u16(response.status).unwrap(), response.headers, response.body)
        });
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let task = RUNTIME.spawn(async move {
            let Some(tls) = tls else {
                return axum_server::from_tcp(listener).unwrap().serve(routes.into_make_service()).await.unwrap();
            };
            axum_server::from_tcp_rustls(listener, tls).unwrap().serve(routes.into_make_service()).await.unwrap();
        });
        Self { host, task: task.abort_handle() }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub fn basic(user: &str, password: &str) -> String {
    use base64::Engine as _;
    format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// Holds up a server's answer until it is dropped.
pub struct Latch(Arc<[AtomicBool; 2]>);

/// The server's side of a [`Latch`].
pub struct Hold(Arc<[AtomicBool; 2]>);

impl Latch {
    pub fn closed() -> (Self, Hold) {
        let state = Arc::<[AtomicBool; 2]>::default();
        (Self(state.clone()), Hold(state))
    }

    pub fn wait_for_a_caller(&self) {
        super::wait_for("a request to hold up", || self.0[0].load(Ordering::Relaxed));
    }
}

impl Drop for Latch {
    fn drop(&mut self) {
        self.0[1].store(true, Ordering::Relaxed);
    }
}

impl Hold {
    pub fn pass(&self) {
        self.0[0].store(true, Ordering::Relaxed);
        super::wait_for("the latch to open", || self.0[1].load(Ordering::Relaxed));
    }
}
