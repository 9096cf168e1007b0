//! ECR's `GetAuthorizationToken`, signed with the keys that the environment leads to.

use std::sync::{Arc, Mutex};

use aws_lc_rs::{digest, hmac};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider, ECSCredentialProvider,
    RequestSigner,
};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Context, Error, FileRead, HttpSend, OsEnv, ProvideCredential, SignRequest};
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::credentials::login::Login;
use crate::credentials::login_cache::Grant;
use crate::credentials::registry_login::Registry;
use crate::credentials::service::{ask, client, send, variable};
use crate::net::{Failure, Http, lock};

const BODY: &str = "{}";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    authorization_data: [Authorization; 1],
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Authorization {
    authorization_token: String,
    /// Seconds since 1970.
    expires_at: f64,
}

/// The region in `<account>.dkr.ecr.<region>.amazonaws.com`, and in its FIPS and dual-stack forms.
fn region_of(host: &str) -> Option<&str> {
    let is_ecr = |label: &&str| label.trim_start_matches("dkr-").trim_end_matches("-fips") == "ecr";
    let region = host.split('.').skip(1).skip_while(|label| !is_ecr(label)).nth(1)?;
    (region.contains('-') && region.ends_with(|last: char| last.is_ascii_digit())).then_some(region)
}

pub(super) async fn login(http: &Http, registry: &Registry<'_>) -> Result<Grant, Failure> {
    let region = region_of(registry.host()).or(region_of(registry.named)).map(str::to_owned);
    let region = region.or_else(|| variable("AWS_REGION")).or_else(|| variable("AWS_DEFAULT_REGION"));
    let region = region.ok_or("its name holds no region, and AWS_REGION is not set")?;
    let url = variable("AWS_ENDPOINT_URL_ECR").or_else(|| variable("AWS_ENDPOINT_URL")).unwrap_or_else(|| {
        format!("https://api.ecr.{region}.amazonaws.com{}/", if region.starts_with("cn-") { ".cn" } else { "" })
    });

    let services = Services { plain: client(http, "http:")?, secure: client(http, "https:")?, failure: Arc::default() };
    let context = Context::new()
        .with_env(OsEnv)
        .with_file_read(services.clone())
        .with_http_send(services.clone())
        .with_crypto(services.clone());
    // The library's own errors quote whole answers, which may repeat a token.
    let keys = keys(&context, &region).await.ok().flatten();
    let keys = keys.ok_or_else(|| lock(&services.failure).take().unwrap_or_else(|| "no AWS keys were found".into()))?;

    let request = http::Request::post(&url)
        .header("content-type", "application/x-amz-json-1.1")
        .header("x-amz-target", "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken")
        .header("x-amz-content-sha256", hex::encode(Sha256::digest(BODY)));
    let (mut head, body) = request.body(Bytes::from(BODY)).map_err(|_| "ECR's endpoint is not a URL")?.into_parts();
    let signer = RequestSigner::new("ecr", &region);
    signer.sign_request(&context, &mut head, Some(&keys), None).await.map_err(|_| "the AWS keys cannot sign")?;
    let answer: Answer = ask("ECR's API", services.request(http::Request::from_parts(head, body))).await?;

    let [granted] = answer.authorization_data;
    let text = BASE64_STANDARD.decode(granted.authorization_token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let end = jiff::SignedDuration::try_from_secs_f64(granted.expires_at).and_then(jiff::Timestamp::from_duration);
    let (login, end) = text.and_then(|text| Login::parse(&text)).zip(end.ok()).ok_or("ECR's token is malformed")?;
    Ok(Grant::expiring_at(login, end))
}

/// A Pod whose own identity fails must not go on as its node, which the default chain would.
async fn keys(context: &Context, region: &str) -> reqsign_core::Result<Option<Credential>> {
    let by_role = |name| variable("AWS_ACCESS_KEY_ID").is_none() && variable(name).is_some();
    if by_role("AWS_WEB_IDENTITY_TOKEN_FILE") {
        let provider = AssumeRoleWithWebIdentityCredentialProvider::new().with_region(region.to_owned());
        provider.provide_credential(context).await
    } else if by_role("AWS_CONTAINER_CREDENTIALS_FULL_URI") || by_role("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") {
        ECSCredentialProvider::new().provide_credential(context).await
    } else {
        DefaultCredentialProvider::new().provide_credential(context).await
    }
}

/// The file reads, HTTP and hashes that the signing library uses.
#[derive(Debug, Clone)]
struct Services {
    plain: Client,
    secure: Client,
    /// The last thing that went wrong, in our own words.
    failure: Arc<Mutex<Option<Failure>>>,
}

impl Services {
    fn request(&self, request: http::Request<Bytes>) -> RequestBuilder {
        let (head, body) = request.into_parts();
        let client = if head.uri.scheme_str() == Some("http") { &self.plain } else { &self.secure };
        client.request(head.method, head.uri.to_string()).headers(head.headers).body(body)
    }

    fn fail(&self, why: Failure) -> Error {
        Error::unexpected(lock(&self.failure).insert(why).to_string())
    }
}

impl HttpSend for Services {
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        let service = format!("the AWS credential service at {}", request.uri().host().unwrap_or_default());
        let reply = send(&service, self.request(request)).await.map_err(|why| self.fail(why))?;
        Ok(http::Response::new(reply.body.into()))
    }
}

impl FileRead for Services {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        tokio::fs::read(path).await.map_err(|error| self.fail(format!("{path}: {error}").into()))
    }
}

fn sized<const N: usize>(hash: impl AsRef<[u8]>) -> reqsign_core::Result<[u8; N]> {
    hash.as_ref().try_into().map_err(|_| Error::unexpected("a hash has the wrong length"))
}

impl CryptoProvider for Services {
    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        Ok(Sha256::digest(input).into())
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

#[cfg(test)]
#[test]
fn the_region_is_read_from_every_form_of_host() {
    for (host, region) in [
        ("123456789012.dkr.ecr.eu-west-1.amazonaws.com", Some("eu-west-1")),
        ("123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com", Some("us-gov-west-1")),
        ("123456789012.dkr-ecr.us-east-2.on.aws", Some("us-east-2")),
        ("123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
        ("123456789012.dkr-ecr-fips.us-east-1.on.aws", Some("us-east-1")),
        ("123456789012.dkr-ecr.cn-north-1.on.amazonwebservices.com.cn", Some("cn-north-1")),
        ("public.ecr.aws", None),
        ("mirror.ecr.example.com", None),
    ] {
        assert_eq!(region_of(host), region, "{host}");
    }
}
