use aws_lc_rs::hmac;
use serde_json::{Value, json};

use super::*;
use crate::daemon::Address;

fn options(kinds: &[Kind], require_secret: bool) -> Options {
    let secrets = kinds.iter().map(|&kind| (kind, "s3cret".into())).collect();
    Options {
        address: Address { host: None, port: 0 },
        tls: false,
        secrets,
        require_secret,
        require_kind: false,
        per_hour: 0,
    }
}

/// In the query and the headers, `SECRET` and `SIGNATURE` stand for what is made from `secret`.
fn deliver(
    options: &Options,
    query: &str,
    headers: &[(&'static str, &str)],
    body: &Value,
    secret: &str,
) -> Result<String, String> {
    let body = body.to_string().into_bytes();
    let signature = hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), &body));
    let fill = |text: &str| text.replace("SECRET", secret).replace("SIGNATURE", &signature);
    let headers = headers
        .iter()
        .map(|&(name, value)| (http::HeaderName::from_static(name), fill(value).parse().unwrap()))
        .collect();
    options.accept(&Delivery { query: &fill(query), headers: &headers, body: &body }).map(|pushes| pushes.to_text())
}

#[test]
fn each_kind_names_its_image_and_needs_its_secret() {
    let harbor = json!({"type": "PUSH_ARTIFACT", "event_data": {"resources": [{"resource_url": "harbor.example:8443/a/web:1"}], "repository": {"namespace": "a", "name": "web"}}});
    let event = |action, tag| json!({"action": action, "target": {"repository": "a/web", "tag": tag}, "request": {"host": "reg.example"}});
    let all = options(Kind::ALL, true);
    for (query, headers, body, wanted) in [
        (
            "type=docker.io&secret=SECRET",
            &[][..],
            json!({"push_data": {"tag": "1"}, "repository": {"repo_name": "a/web"}}),
            "docker.io/a/web",
        ),
        (
            "type=ghcr.io",
            &[("x-hub-signature-256", "sha256=SIGNATURE"), ("x-github-event", "package")],
            json!({"action": "published", "package": {"package_type": "CONTAINER", "name": "Web", "owner": {"login": "A"}}}),
            "ghcr.io/a/web",
        ),
        (
            "secret=SECRET",
            &[("x-registry-type", "quay.io")],
            json!({"repository": "a/web", "updated_tags": ["1"]}),
            "quay.io/a/web",
        ),
        ("type=harbor", &[("authorization", "SECRET")], harbor.clone(), "harbor.example:8443/a/web"),
        ("", &[("authorization", "sha256=SIGNATURE")], harbor, "harbor.example:8443/a/web"),
        ("type=acr", &[("authorization", "SECRET")], event("push", ""), "reg.example/a/web"),
        (
            "type=aliyun-acr&secret=SECRET",
            &[],
            json!({"push_data": {"tag": "1"}, "repository": {"region": "cn-x", "repo_full_name": "a/web"}}),
            "registry.cn-x.aliyuncs.com/a/web",
        ),
        (
            "type=cloudevents",
            &[("x-webhook-secret", "SECRET")],
            json!({"specversion": "1.0", "type": "com.amazon.ecr.image.push", "source": "urn:aws:ecr:eu-west-1:123:repository/a/web", "subject": "a/web:1"}),
            "123.dkr.ecr.eu-west-1.amazonaws.com/a/web",
        ),
        (
            "type=cloudevents&secret=SECRET",
            &[],
            json!({"specversion": "1.0", "type": "x.image.pushed", "source": "https://reg.example/x", "data": {"repository": "a/web"}}),
            "reg.example/a/web",
        ),
        (
            "type=distribution",
            &[("authorization", "Bearer SECRET")],
            json!({"events": [event("push", "1"), event("push", "2")]}),
            "reg.example/a/web",
        ),
        ("type=distribution&secret=SECRET", &[], json!({"events": [event("pull", "1"), event("push", "")]}), ""),
    ] {
        assert_eq!(deliver(&all, query, headers, &body, "s3cret").as_deref(), Ok(wanted), "{query}");
        assert!(
            deliver(&all, query, headers, &body, "s3cre").is_err()
                && deliver(&all, query, headers, &json!({}), "s3cret").is_err(),
            "{query}"
        );
    }
}

#[test]
fn leaving_out_the_type_is_no_way_around_a_secret() {
    let body = json!({"repository": "a/web", "updated_tags": ["1"]});
    assert!(deliver(&options(&[], false), "", &[], &body, "").is_ok());
    assert!(deliver(&options(&[Kind::Ghcr], false), "", &[], &body, "").is_err());
    assert!(deliver(&options(&[Kind::Ghcr], true), "type=quay.io", &[], &body, "").is_err());
}

#[test]
fn pushes_match_their_images_and_stay_bounded() {
    let registries = crate::registry::Config::parse(
        "registries: [{name: r, prefix: short.example, api_url: 'https://reg.example'}]",
    )
    .unwrap();
    let pushes = Pushes::from_text("reg.example/a/web docker.io/library/redis");
    for (image, wanted) in [
        ("reg.example/a/web", true),
        ("short.example/a/web", true),
        ("redis", true),
        ("other.example/a/web", false),
        ("reg.example/a/job", false),
    ] {
        assert_eq!(pushes.concern(&image.parse().unwrap(), &registries), wanted, "{image}");
    }
    let flood: Pushes = (0..10_000).map(|number| ("reg.example".to_owned(), number.to_string())).collect();
    assert!(
        Pushes::from_text(&flood.to_text()).concern(&"any".parse().unwrap(), &registries) && flood.to_text() == "*"
    );
}

#[test]
fn an_ecr_event_matches_every_host_of_its_account_and_region() {
    let registries = "registries: [{name: r, prefix: short.example, api_url: 'https://1.dkr-ecr.us-east-1.on.aws'}]";
    let registries = crate::registry::Config::parse(registries).unwrap();
    for (place, host, wanted) in [
        ("aws:ecr:us-east-1", "1.dkr.ecr.us-east-1.amazonaws.com", true),
        ("aws:ecr:us-east-1", "1.dkr.ecr-fips.us-east-1.amazonaws.com", true),
        ("aws:ecr:us-east-1", "1.dkr-ecr.us-east-1.on.aws", true),
        ("aws:ecr:us-east-1", "short.example", true),
        ("aws-us-gov:ecr:us-gov-west-1", "1.dkr-ecr-fips.us-gov-west-1.on.aws", true),
        ("aws-cn:ecr:cn-north-1", "1.dkr.ecr.cn-north-1.amazonaws.com.cn", true),
        ("aws-cn:ecr:cn-north-1", "1.dkr-ecr.cn-north-1.on.amazonwebservices.com.cn", true),
        ("aws:ecr:us-east-1", "2.dkr-ecr.us-east-1.on.aws", false),
        ("aws:ecr:us-east-1", "1.dkr-ecr.us-east-2.on.aws", false),
        ("aws:ecr:us-east-1", "reg.example", false),
    ] {
        let source = format!("arn:{place}:1:repository/web");
        let event =
            json!({"specversion": "1.0", "type": "com.amazon.ecr.image.push", "source": source, "subject": "web:1"});
        let pushes = Pushes::from_text(&deliver(&options(&[], false), "type=cloudevents", &[], &event, "").unwrap());
        assert_eq!(pushes.concern(&format!("{host}/web").parse().unwrap(), &registries), wanted, "{host}");
    }
}
