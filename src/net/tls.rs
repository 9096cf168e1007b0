//! Which certificates a client trusts: those that lead to a root and, as in Go, a host's own if it is listed among them.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme};

use super::error::Error;
use crate::model::ProblemKind;

pub(super) const BAD_IDENTITY: Error = Error::Setup("the client certificate or its key is not PEM");

/// `None` unless there is one at least, and all can be read.
pub(super) fn certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().ok()?;
    (!all.is_empty()).then_some(all)
}

/// `listed` are trusted besides the system's. `identity` is a client certificate and its key, as PEM.
pub(super) fn config(listed: Vec<CertificateDer<'static>>, identity: Option<&[u8]>) -> Result<ClientConfig, Error> {
    let unusable =
        |error: rustls::Error| Error::Connection(ProblemKind::Invalid, format!("TLS cannot be set up: {error}"));
    let provider = Arc::new(default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone());
    let builder = builder.with_safe_default_protocol_versions().map_err(unusable)?;
    let chains =
        rustls_platform_verifier::Verifier::new_with_extra_roots(listed.clone(), provider).map_err(unusable)?;
    let verifier = Verifier { chains, listed, system: OnceLock::new() };
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match identity {
        Some(pem) => {
            let chain = certificates(pem).ok_or(BAD_IDENTITY)?;
            let key = PrivateKeyDer::from_pem_slice(pem).map_err(|_| BAD_IDENTITY)?;
            builder.with_client_auth_cert(chain, key).map_err(unusable)?
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}

#[derive(Debug)]
struct Verifier {
    chains: rustls_platform_verifier::Verifier,
    listed: Vec<CertificateDer<'static>>,
    /// The system's, or those of `SSL_CERT_FILE`. They are read when a chain first fails.
    system: OnceLock<Vec<CertificateDer<'static>>>,
}

/// All that is asked of a certificate but who issued it.
fn check_alone(
    certificate: &CertificateDer<'_>,
    host: &ServerName<'_>,
    now: UnixTime,
) -> Result<ServerCertVerified, rustls::Error> {
    rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, host)?;
    let (_, fields) = x509_parser::parse_x509_certificate(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
    if now < fields.validity().not_before.timestamp() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now > fields.validity().not_after.timestamp() {
        return Err(CertificateError::Expired.into());
    }
    let purposes = fields.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    if purposes.is_some_and(|purposes| !purposes.value.server_auth && !purposes.value.any) {
        return Err(CertificateError::InvalidPurpose.into());
    }
    Ok(ServerCertVerified::assertion())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.listed.contains(certificate) {
            return check_alone(certificate, host, now);
        }
        let by_chain = self.chains.verify_server_cert(certificate, intermediates, host, ocsp, now);
        let system = || self.system.get_or_init(|| rustls_native_certs::load_native_certs().certs);
        if by_chain.is_err() && system().contains(certificate) {
            return check_alone(certificate, host, now);
        }
        by_chain
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyPair, date_time_ymd};

    use super::*;

    fn self_signed(change: impl FnOnce(&mut CertificateParams)) -> CertificateDer<'static> {
        let mut parameters = CertificateParams::new(["*.corp.example".into(), "10.0.0.1".into()]).unwrap();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        change(&mut parameters);
        parameters.self_signed(&KeyPair::generate().unwrap()).unwrap().der().clone()
    }

    fn verdict(listed: &CertificateDer<'static>, shown: &CertificateDer<'_>, host: &str) -> String {
        let (listed, provider) = (vec![listed.clone()], Arc::new(default_provider()));
        let chains = rustls_platform_verifier::Verifier::new_with_extra_roots(listed.clone(), provider).unwrap();
        let verifier = Verifier { chains, listed, system: OnceLock::new() };
        let result = verifier.verify_server_cert(shown, &[], &host.try_into().unwrap(), &[], UnixTime::now());
        result.map_or_else(|error| format!("{error:?}"), |_| "trusted".into())
    }

    #[test]
    fn a_listed_certificate_is_trusted_for_its_names_alone() {
        let own = self_signed(|_| {});
        for host in ["git.corp.example", "GIT.corp.example", "10.0.0.1"] {
            assert_eq!(verdict(&own, &own, host), "trusted", "{host}");
        }
        for host in ["corp.example", "a.b.corp.example", "10.0.0.2"] {
            assert!(verdict(&own, &own, host).contains("NotValidForName"), "{host}");
        }
        assert_ne!(verdict(&own, &self_signed(|_| {}), "10.0.0.1"), "trusted");
    }

    #[test]
    fn a_client_certificate_is_offered_if_it_comes_with_its_key() {
        let own = rcgen::generate_simple_self_signed([]).unwrap();
        let offers = |key: &str| {
            let config = config(vec![self_signed(|_| {})], Some((own.cert.pem() + key).as_bytes()));
            config.is_ok_and(|config| config.client_auth_cert_resolver.has_certs())
        };
        assert!(offers(&own.signing_key.serialize_pem()));
        assert!(!offers("") && !offers(&KeyPair::generate().unwrap().serialize_pem()));
    }

    #[test]
    fn a_listed_certificate_must_be_current_and_for_a_server() {
        for (own, wanted) in [
            (self_signed(|own| own.not_after = date_time_ymd(2001, 1, 1)), "Expired"),
            (self_signed(|own| own.not_before = date_time_ymd(3001, 1, 1)), "NotValidYet"),
            (self_signed(|own| own.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth]), "InvalidPurpose"),
            (self_signed(|own| own.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth]), "trusted"),
            (self_signed(|own| own.extended_key_usages = vec![ExtendedKeyUsagePurpose::Any]), "trusted"),
        ] {
            assert!(verdict(&own, &own, "10.0.0.1").contains(wanted), "{wanted}");
        }
    }
}
