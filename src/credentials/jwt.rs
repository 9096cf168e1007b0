//! The RS256 assertions that Google and GitHub take in exchange for a token.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

/// Adds the times to `claims`: from a minute ago, in case our clock is ahead, and within GitHub's ten minutes.
pub(super) fn sign(pem: &str, mut claims: Value) -> Result<String, String> {
    let key = match PrivateKeyDer::from_pem_slice(pem.trim_start_matches('\u{feff}').as_bytes()) {
        Ok(PrivateKeyDer::Pkcs1(der)) => RsaKeyPair::from_der(der.secret_pkcs1_der()).ok(),
        Ok(PrivateKeyDer::Pkcs8(der)) => RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok(),
        _ => None,
    };
    let key = key.ok_or("the private key is not an RSA key in PEM")?;
    let now = jiff::Timestamp::now().as_second();
    claims["iat"] = (now - 60).into();
    claims["exp"] = (now + 8 * 60).into();
    let signed = format!("{}.{}", BASE64.encode(r#"{"alg":"RS256","typ":"JWT"}"#), BASE64.encode(claims.to_string()));
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
        .map_err(|_| "the private key cannot sign")?;
    Ok(format!("{signed}.{}", BASE64.encode(signature)))
}
