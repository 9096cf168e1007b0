//! Signatures that the real `cosign` makes.

use std::process::Command;

use serde_json::json;

use crate::lab::{Registry, Request, Response, World, sh, values};

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// It has the world's environment, in which every host but loopback is out of reach.
fn cosign(w: &World, arguments: &str) {
    let mut command = Command::new("cosign");
    command.env_clear().envs(&w.env).env("COSIGN_PASSWORD", "").current_dir(w.home.path());
    sh(command.args(arguments.split(' ')));
}

fn sign(w: &World, verb: &str, key: &str, digest: &str, bundle: bool) {
    let image = format!("{}/{}/web@{digest}", Registry::inner().trim_start_matches("http://"), w.namespace);
    let offline = "--yes --use-signing-config=false --tlog-upload=false --allow-http-registry";
    cosign(w, &format!("{verb} {offline} --new-bundle-format={bundle} --key {key}.key {image}"));
}

fn manifest_url(w: &World, reference: &str) -> String {
    format!("{}/v2/{}/web/manifests/{reference}", Registry::inner(), w.namespace)
}

fn only_our_own_signature_counts(bundle: bool) {
    let w = World::new();
    for key in ["ours", "theirs"] {
        cosign(&w, &format!("generate-key-pair --output-key-prefix {key}"));
    }
    let (repo, web) = w.shop(&[("verify.cosign-key", &format!("secret:{}/cosign#pub", w.namespace))]);
    w.once(&[]).ends("shop failed credentials");
    w.secret("cosign", None, &json!({"pub": format!("\u{feff}{}", w.read("ours.pub").replace('\n', "\r\n"))}));
    w.once(&[]).ends("shop held unsigned").says("1.2.0 is held back: not signed");

    let [ours, theirs, copied, attested] = [3, 4, 5, 6].map(|minor| {
        w.push(
            "web",
            &[&format!("1.{minor}.0")],
            &format!("2024-0{minor}-01T00:00:00Z"),
            &["linux/amd64", "linux/arm64"],
        )
    });
    for (key, digest) in [("theirs", &ours), ("ours", &ours), ("theirs", &theirs)] {
        sign(&w, "sign", key, digest, bundle);
    }
    w.file("scan.json", "{}");
    sign(&w, "attest --predicate scan.json", "ours", &attested, bundle);
    let (suffix, kind) = if bundle { ("", INDEX) } else { (".sig", MANIFEST) };
    let place = |digest: &str| manifest_url(&w, &(digest.replace(':', "-") + suffix));
    let signature = Request::new("GET", place(&ours)).with("accept", kind).send().body;
    assert_eq!(Request::new("PUT", place(&copied)).with("content-type", kind).body(signature).send().status, 201);

    w.registry.intercept(|request| request.path.contains("/blobs/").then(|| Response::new(400, "")));
    w.once(&[]).ends("shop failed registry");
    w.registry.intercept(|_| None);
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!(repo.read("shop.yaml"), values(&web, &format!("1.3.0@{ours}")));
    w.call(&["explain", "shop", "--application-namespace", &w.namespace]).says("1.6.0, 1.5.0, 1.4.0 ");

    w.push("web", &["1.3.0"], "2025-01-01T00:00:00Z", &[]);
    w.once(&[]).ends("shop held unsigned");
}

#[test]
#[ignore = "needs the servers"]
fn a_signature_under_a_sig_tag_is_checked() {
    only_our_own_signature_counts(false);
}

#[test]
#[ignore = "needs the servers"]
fn a_bundle_is_checked() {
    only_our_own_signature_counts(true);
}

/// Distribution has no referrers API, so the gate serves what cosign put under the fallback tag, as a second page.
#[test]
#[ignore = "needs the servers"]
fn any_kind_of_key_counts_in_both_forms_and_through_the_referrers_api() {
    let mut w = World::without_cluster();
    let web = w.image("web", &["1.0.0"]);
    w.shop_in_a_file(&web, &[("verify.cosign-key", "env:KEYS")]);
    w.registry.intercept(|request| match request.path.split_once("/referrers/") {
        None => (request.path.contains("/manifests/sha256-") && !request.path.contains(".sig"))
            .then(|| Response::new(404, "")),
        Some((_, digest)) if !digest.ends_with("?page=2") => {
            Some(Response::of(&json!({"manifests": []})).with("link", "</elsewhere?page=2>; rel=\"next\""))
        }
        Some((name, digest)) => {
            let fallback = Request::new("GET", format!("{name}/manifests/{}", digest.replace(':', "-")));
            Some(Registry::forward(&fallback.with("accept", INDEX)))
        }
    });
    let mut keys = String::new();
    for (minor, kind) in [
        "RSA",
        "ED25519",
        "EC -pkeyopt ec_paramgen_curve:P-521",
        "EC -pkeyopt ec_paramgen_curve:P-384",
        "EC -pkeyopt ec_paramgen_curve:P-256",
    ]
    .iter()
    .enumerate()
    {
        sh(Command::new("openssl")
            .args(format!("genpkey -out raw.pem -algorithm {kind}").split(' '))
            .current_dir(w.home.path()));
        cosign(&w, "import-key-pair --yes --key raw.pem --output-key-prefix imported");
        let digest = w.push("web", &[&format!("2.{minor}.0")], &format!("202{minor}-05-01T00:00:00Z"), &[]);
        sign(&w, "sign", "imported", &digest, true);
        keys += &w.read("imported.pub");
        w.set(&[("KEYS", &keys)]);
        w.dry().ends("shop updated newer-tag").says(&format!("2.{minor}.0@{digest}"));

        let digest = w.push("web", &[&format!("2.{minor}.1")], &format!("202{minor}-06-01T00:00:00Z"), &[]);
        sign(&w, "sign", "imported", &digest, false);
        w.dry().ends("shop updated newer-tag").says(&format!("2.{minor}.1@{digest}"));
    }
}

/// `shop` needs a signature, and 1.2.0 has one as a bundle under the fallback tag. Gives its digest too.
fn signed_with_a_bundle() -> (World, String) {
    let mut w = World::without_cluster();
    w.shop_in_a_file(&w.image("web", &["1.0.0"]), &[("verify.cosign-key", "env:KEYS")]);
    cosign(&w, "generate-key-pair");
    w.set(&[("KEYS", &w.read("cosign.pub"))]);
    let digest = w.push("web", &["1.2.0"], "2024-02-01T00:00:00Z", &[]);
    sign(&w, "sign", "cosign", &digest, true);
    (w, digest)
}

#[test]
#[ignore = "needs the servers"]
fn a_place_that_holds_no_signatures_hides_none_in_another() {
    let (w, digest) = signed_with_a_bundle();
    let site = Registry::start();
    site.intercept(|_| Some(Response::new(429, "<html>").with("retry-after", "60")));
    let to_site =
        Response::new(303, "").with("location", &format!("https://{}/-/web%2Freferrers%2Fsha256", site.host()));
    let unsigned = w.push("web", &["1.3.0"], "2024-03-01T00:00:00Z", &[]).replace(':', "-");
    w.registry.intercept(move |request| {
        if request.path.contains(".sig") || request.path.ends_with(&unsigned) {
            return Some(Response::new(403, ""));
        }
        request.path.contains("/referrers/").then(|| to_site.clone())
    });
    w.dry().ends("shop updated newer-tag").says(&format!("1.2.0@{digest}"));
    assert_eq!(site.count("GET"), 0);
}

#[test]
#[ignore = "needs the servers"]
fn a_failing_referrers_api_gives_way_to_a_signature_and_never_to_an_older_tag() {
    let (w, digest) = signed_with_a_bundle();
    let other = Registry::start();
    other.intercept(|_| Some(Response::new(429, "").with("retry-after", "60")));
    let host = other.host().to_owned();
    w.registry.intercept(move |request| {
        let redirect = || Response::new(307, "").with("location", &format!("https://{host}{}", request.path));
        request.path.contains("/referrers/").then(redirect)
    });
    w.dry().ends("shop updated newer-tag").says(&format!("1.2.0@{digest}"));
    w.push("web", &["1.3.0"], "2024-03-01T00:00:00Z", &[]);
    w.dry().ends("shop failed registry").says("429");
}

/// `openssl` stands for a key service, which chooses the hash and the padding.
#[test]
#[ignore = "needs the servers"]
fn an_rsa_signature_counts_with_each_hash_and_padding() {
    let mut w = World::without_cluster();
    w.shop_in_a_file(&w.image("web", &["1.0.0"]), &[("verify.cosign-key", "env:KEYS")]);
    let (name, digest) = (format!("{}/web", w.namespace), w.push("web", &["1.2.0"], "2024-02-01T00:00:00Z", &[]));
    let home = w.home.path().to_owned();
    let openssl = |arguments: &str| sh(Command::new("openssl").args(arguments.split_whitespace()).current_dir(&home));
    openssl("genrsa -out rsa.key 2048");
    openssl("pkey -in rsa.key -pubout -out rsa.pub");
    w.set(&[("KEYS", &w.read("rsa.pub"))]);
    let payload =
        json!({"critical": {"type": "cosign container image signature", "image": {"docker-manifest-digest": digest}}});
    w.file("payload", &payload.to_string());
    let pss = |salt| format!("-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:{salt}");
    for padding in [String::new(), pss("digest"), pss("max")] {
        for hash in ["sha1", "sha256", "sha384", "sha512"] {
            openssl(&format!("dgst -{hash} -sign rsa.key {padding} -out signature payload"));
            openssl("base64 -A -in signature -out encoded");
            let mut layer = Registry::put_blob(&name, &payload);
            layer["mediaType"] = "application/vnd.dev.cosign.simplesigning.v1+json".into();
            layer["annotations"] = json!({"dev.cosignproject.cosign/signature": w.read("encoded").trim()});
            let config = Registry::put_blob(&name, &json!({}));
            let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]});
            Registry::put_manifest(&name, Some(&(digest.replace(':', "-") + ".sig")), &manifest);
            w.dry().ends(if hash == "sha1" { "shop held unsigned" } else { "shop updated newer-tag" });
        }
    }
}
