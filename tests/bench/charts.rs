//! Chart versions: a fleet on one repository, equal renders, and a large index.

use std::fmt::Write;

use serde_json::json;

use crate::lab::{ChartRepo, Response, World, sh};
use crate::{cpu, once};

const CHARTS: usize = 20;
const INDEX: &str = "/charts/index.yaml";
const LARGE_INDEX_BYTES: usize = 50_000_000;

/// The Applications of one chart have one release name and the same values, as on many clusters.
fn fleet(size: usize) {
    let (mut w, charts) = (World::new(), ChartRepo::with(&[]));
    for chart in 0..CHARTS {
        charts.add(&format!("chart{chart}"), &["1.0.0", "1.1.0"]);
    }
    for app in 0..size {
        let source = json!({"repoURL": charts.url, "chart": format!("chart{}", app % CHARTS), "targetRevision": "1.0.0", "helm": {"releaseName": "release"}});
        w.add(&format!("app{app}"), &source, &[("chart-list", "*")]);
    }
    let (helm, calls) = (sh(std::process::Command::new("sh").args(["-c", "command -v helm"])), w.file("calls", ""));
    w.script("bin/helm", &format!("echo >> {}; exec {} \"$@\"", calls.display(), helm.trim()));
    let path = format!("{}/bin:{}", w.home.path().display(), w.env["PATH"]);
    w.set(&[("PATH", &path)]);
    let own = ["--application-namespace", &w.namespace];
    once(&w, &format!("{size} chart updates, all proved"), &[&own[..], &["--prove", "always"]].concat());
    println!("  {} requests for the index, {} renders", charts.host.count(INDEX, 200), w.read("calls").lines().count());
    let daemon = w.daemon(&["--interval", "1s"]);
    daemon.wait_until_it_says("Processing results");
    let (before, requests) = (cpu(daemon.id()), charts.host.logins().len());
    daemon.cycles(5);
    println!(
        "an idle cycle: {:.2?} of CPU; five made {} requests, and got {} times 304",
        cpu(daemon.id()).saturating_sub(before) / 5,
        charts.host.logins().len() - requests,
        charts.host.count(INDEX, 304)
    );
}

/// Laid out as `helm repo index` writes one, with what public charts say of themselves.
fn large_index() -> String {
    let mut text = String::from("apiVersion: v1\nentries:\n");
    for chart in 0.. {
        let name = if chart == 0 { "edge".to_owned() } else { format!("chart{chart}") };
        writeln!(text, "  {name}:").unwrap();
        for minor in (0..300).rev() {
            let digest = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(format!("{name}{minor}")));
            write!(
                text,
                "  - annotations:\n      category: Infrastructure\n      images: |\n        - name: {name}\n          \
                 image: registry.example/charts/{name}:3.{minor}.0-debian-12-r4\n        - name: exporter\n          \
                 image: registry.example/charts/exporter:1.{minor}.2-debian-12-r9\n      licenses: Apache-2.0\n    \
                 apiVersion: v2\n    appVersion: 3.{minor}.0\n    created: \"2024-05-{:02}T10:11:12.123456789Z\"\n    \
                 dependencies:\n    - name: common\n      repository: oci://registry.example/charts\n      tags:\n      \
                 - common\n      version: 2.x.x\n    description: A service that keeps its data safe and answers quickly, \
                 with replicas,\n      backups and metrics that are ready for use in production.\n    digest: {digest}\n    \
                 home: https://charts.example\n    icon: https://charts.example/assets/{name}/icon-220x234.png\n    \
                 keywords:\n    - {name}\n    - database\n    - cluster\n    maintainers:\n    - name: Example\n      \
                 url: https://git.example/charts\n    name: {name}\n    sources:\n    \
                 - https://git.example/charts/tree/main/{name}\n    urls:\n    - {name}-1.{minor}.0.tgz\n    \
                 version: 1.{minor}.0\n",
                minor % 28 + 1
            )
            .unwrap();
        }
        if text.len() >= LARGE_INDEX_BYTES {
            break;
        }
    }
    text + "generated: \"2024-06-01T00:00:00Z\"\n"
}

fn index() {
    let (w, charts) = (World::without_cluster(), ChartRepo::with(&["1.299.0"]));
    w.file("edge.json", &w.annotated("edge", &charts.source("1.299.0"), &[("chart-list", "edge")]).to_string());
    once(&w, "a run with an index of one version", &["--file", "edge.json"]);
    let text = large_index();
    let what = format!("the same with an index of {} MB", text.len() / 1_000_000);
    charts.host.put(INDEX, Response::new(200, text));
    for _ in 0..3 {
        once(&w, &what, &["--file", "edge.json"]);
    }
}

pub fn run(size: usize) {
    index();
    fleet(size);
}
