//! The demo's registry on loopback: the tags of an image, and the versions of a chart.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::SocketAddr;

use axum::http::{StatusCode, Uri};
use flate2::write::GzEncoder;
use serde_json::json;

use crate::model::Digest;

const TAGS: &str = include_str!("../../../config/demo/tags.txt");
/// Each line has a version and its `appVersion`.
const CHART_VERSIONS: &str = include_str!("../../../config/demo/chart-versions.txt");

const CHART_VALUES: &str = include_str!("../../../config/demo/chart-values.yaml");

/// Tags by repository.
pub(super) type Images = BTreeMap<String, Vec<String>>;

/// A chart with no templates. Its `Chart.yaml`, as JSON, is also its configuration.
fn archive(chart_yaml: &[u8]) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, bytes) in [("service/Chart.yaml", chart_yaml), ("service/values.yaml", CHART_VALUES.as_bytes())] {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, name, bytes)?;
    }
    tar.into_inner()?.finish()
}

/// By path.
fn answers(mut images: Images) -> io::Result<HashMap<String, Vec<u8>>> {
    let (mut answers, mut versions) = (HashMap::new(), Vec::new());
    for (version, app_version) in CHART_VERSIONS.lines().filter_map(|line| line.split_once(' ')) {
        let config =
            json!({"apiVersion": "v2", "name": "service", "version": version, "appVersion": app_version}).to_string();
        let mut add_blob = |kind: &str, bytes: Vec<u8>| {
            let (digest, size) = (Digest::of(&bytes).to_string(), bytes.len());
            answers.insert(format!("/v2/charts/service/blobs/{digest}"), bytes);
            json!({"mediaType": format!("application/vnd.cncf.helm.{kind}"), "digest": digest, "size": size})
        };
        let layer = add_blob("chart.content.v1.tar+gzip", archive(config.as_bytes())?);
        let manifest =
            json!({"schemaVersion": 2, "config": add_blob("config.v1+json", config.into()), "layers": [layer]});
        answers.insert(format!("/v2/charts/service/manifests/{version}"), manifest.to_string().into());
        versions.push(version.to_owned());
    }
    images
        .extend([("shop/web".into(), TAGS.lines().map(str::to_owned).collect()), ("charts/service".into(), versions)]);
    for (name, tags) in images {
        answers.insert(format!("/v2/{name}/tags/list"), json!({"name": name, "tags": tags}).to_string().into());
    }
    Ok(answers)
}

/// With these images besides the shop's. It denies any other.
pub(super) async fn serve(images: Images) -> io::Result<SocketAddr> {
    let (listener, answers) = (tokio::net::TcpListener::bind("127.0.0.1:0").await?, answers(images)?);
    let address = listener.local_addr()?;
    let answer = move |uri: Uri| std::future::ready(answers.get(uri.path()).cloned().ok_or(StatusCode::FORBIDDEN));
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    Ok(address)
}

/// The `registries.conf` that leads there.
pub(super) fn configuration(address: SocketAddr) -> String {
    format!("registries: [{{name: demo, prefix: registry.example, api_url: 'http://{address}'}}]")
}
