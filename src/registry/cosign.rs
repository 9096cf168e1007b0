//! cosign's signatures as bytes: whether one is by our key, and about our digest. No transparency log is asked.

use aws_lc_rs::signature::{self, ParsedPublicKey, RsaPssSaltLength, VerificationAlgorithm};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use ed25519_dalek::pkcs8::DecodePublicKey;
use ed25519_dalek::{Digest as _, Sha512, Signature, VerifyingKey};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;

use crate::model::{Digest, RawJson};

/// A key fits only those of its own kind. cosign 2 hashes with SHA-256 on every curve, and cosign 3 by the curve's size.
/// With RSA, a key service chooses the hash and the padding. A PSS salt is as long as the hash, or as long as fits.
const ALGORITHMS: [&dyn VerificationAlgorithm; 15] = [
    &signature::ECDSA_P256_SHA256_ASN1,
    &signature::ECDSA_P384_SHA256_ASN1,
    &signature::ECDSA_P384_SHA384_ASN1,
    &signature::ECDSA_P521_SHA256_ASN1,
    &signature::ECDSA_P521_SHA512_ASN1,
    &signature::RSA_PKCS1_2048_8192_SHA256,
    &signature::RSA_PKCS1_2048_8192_SHA384,
    &signature::RSA_PKCS1_2048_8192_SHA512,
    &signature::RSA_PSS_2048_8192_SHA256,
    &signature::RSA_PSS_2048_8192_SHA384,
    &signature::RSA_PSS_2048_8192_SHA512,
    &signature::RSA_PSS_2048_8192_SHA256.copy_with_pss_salt_length(RsaPssSaltLength::Max),
    &signature::RSA_PSS_2048_8192_SHA384.copy_with_pss_salt_length(RsaPssSaltLength::Max),
    &signature::RSA_PSS_2048_8192_SHA512.copy_with_pss_salt_length(RsaPssSaltLength::Max),
    &signature::ED25519,
];
/// Of one envelope; cosign makes one.
const MAX_SIGNERS: usize = 16;
/// Of what is signed, which is hashed again for each key and algorithm. cosign signs a few hundred bytes.
const MAX_PAYLOAD: usize = 256 << 10;
const STATEMENT: &str = "application/vnd.in-toto+json";
/// Any other statement, such as a bill of materials or a failed scan, is about the image without approving it.
const SIGNS_IMAGE: &str = "https://sigstore.dev/cosign/sign/v1";

/// A signature by any of them counts, so that a key can be replaced without a gap.
pub struct PublicKeys {
    keys: Vec<ParsedPublicKey>,
    /// The Ed25519 keys again. With them cosign 3 signs a hash of the message (Ed25519ph), which `aws-lc-rs` lacks.
    prehashing: Vec<VerifyingKey>,
    /// Tells sets of keys apart.
    pub(super) id: Digest,
}

impl PublicKeys {
    /// `None` unless it is PEM with nothing but usable public keys.
    pub fn parse(pem: &str) -> Option<Self> {
        let pem = pem.trim_start_matches('\u{feff}').lines().map(str::trim).collect::<Vec<_>>().join("\n");
        let mut keys = Vec::new();
        let mut prehashing = Vec::new();
        for key in SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes()) {
            let key = key.ok()?;
            let before = keys.len();
            keys.extend(ALGORITHMS.iter().filter_map(|&algorithm| ParsedPublicKey::new(algorithm, &key).ok()));
            prehashing.extend(VerifyingKey::from_public_key_der(&key));
            if keys.len() == before {
                return None;
            }
        }
        (!keys.is_empty()).then(|| Self { keys, prehashing, id: Digest::of(pem.as_bytes()) })
    }

    fn signed(&self, message: &[u8], signature: &str) -> bool {
        let signature = BASE64_STANDARD.decode(signature).unwrap_or_default();
        let signed_hash = |key: &VerifyingKey| {
            key.verify_prehashed_strict(Sha512::new_with_prefix(message), None, &Signature::from_slice(&signature)?)
        };
        self.keys.iter().any(|key| key.verify_sig(message, &signature).is_ok())
            || self.prehashing.iter().any(|key| signed_hash(key).is_ok())
    }

    /// The older form: a payload that names the digest, and a signature beside it.
    pub(super) fn signed_payload(&self, payload: &[u8], signature: &str, image: &Digest) -> bool {
        let critical = RawJson::new(payload).get("critical");
        payload.len() <= MAX_PAYLOAD
            && critical.get("type").is("cosign container image signature")
            && critical.get("image").get("docker-manifest-digest").is(image.as_str())
            && self.signed(payload, signature)
    }

    /// A Sigstore bundle: a statement in a DSSE envelope, whose signatures cover its type too.
    pub(super) fn signed_bundle(&self, bundle: &[u8], image: &Digest) -> bool {
        let envelope = RawJson::new(bundle).get("dsseEnvelope");
        let Some([payload, signatures]) = envelope.fields(["payload", "signatures"]) else { return false };
        let payload = BASE64_STANDARD.decode(&*payload.text().unwrap_or_default()).unwrap_or_default();
        if payload.len() > MAX_PAYLOAD || !approves(RawJson::new(&payload), image) {
            return false;
        }
        let message =
            [format!("DSSEv1 {} {STATEMENT} {} ", STATEMENT.len(), payload.len()).as_bytes(), &payload].concat();
        let signatures = signatures.items(MAX_SIGNERS).unwrap_or_default();
        signatures.iter().filter_map(|entry| entry.get("sig").text()).any(|signature| self.signed(&message, &signature))
    }
}

fn approves(statement: RawJson<'_>, image: &Digest) -> bool {
    let mut names_image = false;
    statement
        .get("subject")
        .each_item(|subject| names_image |= subject.get("digest").get(image.algorithm()).is(image.hex()));
    names_image && statement.get("predicateType").is(SIGNS_IMAGE)
}
