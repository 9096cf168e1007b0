//! `--prove`, with the real helm and kustomize.

use serde_json::{Value, json};

use crate::lab::{PLANTED, Repo, Run, Server, World, chart_files, folder, values};

const ALWAYS: [&str; 2] = ["--prove", "always"];

fn pod(images: &[&str]) -> String {
    let containers: Vec<_> =
        images.iter().enumerate().map(|(name, image)| format!("  - name: c{name}\n    image: {image}\n")).collect();
    format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: extra}}\nspec:\n  containers:\n{}", containers.concat())
}

/// `shop` with a chart in git whose `values.yaml` has the image at 1.0.0. `WEB` in `files` stands for the image.
fn own_chart(w: &World, files: &[(&str, &str)], annotations: &[(&str, &str)]) -> (Repo, String) {
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let mut all = chart_files("shop").to_vec();
    all[1].1 = values(&web, "1.0.0");
    all.retain(|(path, _)| files.iter().all(|(own, _)| own != path));
    all.extend(files.iter().map(|(path, text)| ((*path).to_owned(), text.replace("WEB", &web))));
    let repo = w.repo("config", &all.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
    w.app("shop", &folder(&repo, "shop"), &web, &[&[("write-back-target", "helmvalues")], annotations].concat());
    (repo, web)
}

fn first(run: &Run) -> Value {
    run.report()["results"][0].take()
}

/// From now on each call of helm adds its arguments and environment to the file `calls`.
fn spy_on_helm(w: &mut World) {
    let helm = crate::lab::sh(std::process::Command::new("sh").args(["-c", "command -v helm"]));
    let log = w.file("calls", "");
    w.script(
        "bin/helm",
        &format!("{{ echo \"called $*\"; /usr/bin/env; }} >>{}\nexec {} \"$@\"", log.display(), helm.trim()),
    );
    let path = format!("{}/bin:{}", w.home.path().display(), w.env["PATH"]);
    w.set(&[("PATH", &path)]);
}

#[test]
#[ignore = "needs the servers"]
fn the_usual_update_renders_nothing_and_a_render_gets_argo_cds_arguments_and_no_secret() {
    let mut w = World::new();
    let _repo = own_chart(&w, &[], &[]);
    spy_on_helm(&mut w);
    w.set(&[("AWS_SECRET_ACCESS_KEY", PLANTED)]);
    assert_eq!((&first(&w.once(&["--dry-run"]))["proof"], &*w.read("calls")), (&json!("live"), ""));
    let helm = json!({"releaseName": "r", "parameters": [{"name": "a", "value": "$ARGOCD_APP_NAME,b"}]});
    w.patch(
        "Application",
        "shop",
        &json!({"spec": {"destination": {"name": "far", "namespace": "n"}, "source": {"helm": helm}}}),
    );
    let labels =
        json!({"argocd.argoproj.io/secret-type": "cluster", "argocd.argoproj.io/kubernetes-version": "v1.29.3-eks"});
    w.create("Secret", "far", &json!({"metadata": {"labels": labels}, "stringData": {"name": "far"}}));
    assert_eq!(first(&w.once(&ALWAYS).ends("shop updated newer-tag"))["proof"], "render");
    let calls = w.read("calls");
    for word in ["--name-template=r --namespace=n --kube-version=1.29.3 ", "apps/v1/Deployment", "--set=a=shop\\,b"] {
        assert_eq!(calls.matches(word).count(), 2, "{word}");
    }
    assert!(!calls.contains(PLANTED) && !calls.contains("KUBECONFIG"));
}

#[test]
#[ignore = "needs the servers"]
fn a_key_that_the_chart_does_not_read_is_refused_under_every_method() {
    let w = World::new();
    let (repo, _) = own_chart(&w, &[], &[("web.helm.image-tag", "web.version")]);
    for (method, target) in [("git", "helmvalues"), ("git", ""), ("argocd", "")] {
        let annotations = json!({format!("{}write-back-method", crate::lab::PREFIX): method, format!("{}write-back-target", crate::lab::PREFIX): target});
        w.patch("Application", "shop", &json!({"metadata": {"annotations": annotations}}));
        w.once(&[]).ends("shop failed no-effect").says("the layers name the image at `image.tag`");
    }
    assert_eq!(repo.count("push"), 0);
    assert_eq!(first(&w.once(&["--prove", "never"]).ends("shop updated newer-tag"))["proof"], "layers");
}

#[test]
#[ignore = "needs the servers"]
fn a_write_that_would_break_the_render_or_another_container_is_refused() {
    let schema = r#"{"properties": {"image": {"properties": {"tag": {"pattern": "^1[.]0[.]"}}}}}"#;
    let old_line = pod(&["WEB:{{ if eq .Values.image.tag \"1.0.0\" }}0.9.0{{ else }}{{ .Values.image.tag }}{{ end }}"]);
    let stale_pin = pod(&[&format!("WEB:{{{{ .Values.image.tag }}}}@sha256:{}", "0".repeat(64))]);
    for (path, text, code, words) in [
        ("shop/values.schema.json", schema, "would-break", "does not match pattern"),
        (
            "shop/templates/job.yaml",
            &pod(&["WEB-job:{{ .Values.image.tag }}"]),
            "would-break",
            "web-job:1.2.0, which does not exist",
        ),
        ("shop/templates/old.yaml", &old_line, "would-break", "web:0.9.0, which is outside the rule's range"),
        ("shop/templates/pod.yaml", &stale_pin, "no-effect", "whose digest is not that of 1.2.0"),
        ("shop/templates/pod.yaml", &pod(&["WEB:v{{ .Values.image.tag }}"]), "no-effect", "web:v1.2.0"),
    ] {
        let w = World::new();
        w.image("web-job", &["1.0.0"]);
        let (repo, _) = own_chart(&w, &[(path, text)], &[("ignore-tags", "0.*")]);
        w.once(&ALWAYS).ends(&format!("shop failed {code}")).says(words);
        assert_eq!(repo.count("push"), 0);
    }
}

#[test]
#[ignore = "needs the servers"]
fn another_image_that_moves_to_a_tag_that_exists_is_a_warning() {
    let w = World::new();
    w.image("web-job", &["1.0.0", "1.2.0"]);
    let _repo = own_chart(&w, &[("shop/templates/job.yaml", &pod(&["WEB-job:{{ .Values.image.tag }}"]))], &[]);
    w.once(&ALWAYS).ends("shop updated newer-tag").says("the write also deploys");
}

#[test]
#[ignore = "needs the servers"]
fn what_does_not_render_here_is_written_with_a_warning_unless_a_proof_is_demanded() {
    let mut w = World::new();
    let first_write = ("shop/values.yaml", "image:\n  repository: WEB\n");
    let _repo = own_chart(
        &w,
        &[first_write, ("shop/templates/needs.yaml", "{{ required \"give a licence\" .Values.licence }}")],
        &[],
    );
    w.once(&ALWAYS).ends("shop failed unproved").says("give a licence");
    assert_eq!(first(&w.once(&["--dry-run"]).ends("shop updated newer-tag").says("give a licence"))["proof"], "layers");
    w.script("bin/kustomize", "exit 1");
    w.set(&[("PATH", &format!("{}/bin", w.home.path().display()))]);
    assert_eq!(w.once(&ALWAYS).says("needs helm on PATH").code, 2);
    w.set(&[("PATH", "/nonexistent")]);
    assert_eq!(w.once(&ALWAYS).says("needs helm or kustomize on PATH").code, 2);
    w.once(&[]).ends("shop updated newer-tag").says("helm is not on PATH");
}

#[test]
#[ignore = "needs the servers"]
fn a_chart_that_never_ends_fails_alone() {
    for template in [
        "{{ define \"a\" }}{{ include \"a\" . }}{{ end }}{{ include \"a\" . }}",
        "{{ range until 100000 }}{{ repeat 1000000 \"x\" }}{{ end }}",
        "kind: ConfigMap\napiVersion: v1\nmetadata: {name: c}\ndata: {a: {{ repeat 17000000 \"x\" }} }",
    ] {
        let w = World::new();
        let (repo, web) = own_chart(
            &w,
            &[("shop/values.yaml", "image:\n  repository: WEB\n"), ("shop/templates/bad.yaml", template)],
            &[],
        );
        repo.commit("main", &[("other.yaml", &values(&web, "1.0.0"))]);
        w.ref_app("other", &repo, &web, &[]);
        w.once(&[]).ends("other updated newer-tag, shop failed cannot-render");
    }
}

#[test]
#[ignore = "needs the servers"]
fn neither_tool_is_let_out_to_the_network_or_the_disk() {
    let asked = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let counted = asked.clone();
    let server = Server::without_tls(move |_| {
        counted.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        crate::lab::Response::new(200, "{}")
    });
    let (w, url) = (World::new(), format!("http://{}/x.json", server.host));
    let (repo, web) = own_chart(&w, &[("shop/values.schema.json", &json!({"$ref": url}).to_string())], &[]);
    let run = w
        .once(&["--prove", "always", "--dry-run"])
        .ends("shop updated newer-tag")
        .says("values.schema.json was left out");
    assert_eq!(first(&run)["proof"], "render");

    w.delete("Application", "shop");
    w.app("shop", &folder(&repo, "k"), &web, &[("write-back-target", "kustomization")]);
    let own_file = w.file("own.yaml", &pod(&[PLANTED])).display().to_string();
    for more in [
        json!({"resources": ["pod.yaml", url]}),
        json!({"Patches": [{"path": own_file}]}),
        json!({"configMapGenerator": [{"name": "c", "files": [format!("k=../../../../../../..{own_file}")]}]}),
        json!({"transformers": [json!({"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "p"}, "path": url}).to_string()]}),
    ] {
        let mut kustomization = json!({"resources": ["pod.yaml"], "images": [{"name": web, "newTag": "1.0.0"}]});
        json_patch::merge(&mut kustomization, &more);
        repo.commit("main", &[("k/kustomization.yaml", &format!("{kustomization:#}")), ("k/pod.yaml", &pod(&[&web]))]);
        w.once(&ALWAYS).ends("shop failed unproved").says("is outside the repository");
    }
    assert_eq!(asked.load(std::sync::atomic::Ordering::Relaxed), 0);
}

#[test]
#[ignore = "needs the servers"]
fn a_kustomize_write_that_a_replacement_undoes_is_refused() {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let plain = format!(
        "resources: [../base]\nimages:\n- {{name: '{web}', newTag: 1.0.0}}\nconfigMapGenerator:\n- {{name: c, envs: [c.env]}}\n"
    );
    let replaced = plain.clone()
        + "replacements:\n- source: {kind: ConfigMap, name: c, fieldPath: data.IMAGE}\n  targets:\n  - {select: {kind: Pod}, fieldPaths: [spec.containers.0.image]}\n";
    let (base, variables) = (pod(&[&web]), format!("IMAGE={web}:1.0.0\n"));
    let files = [
        ("base/kustomization.yaml", "resources: [pod.yaml]\n"),
        ("base/pod.yaml", &base),
        ("k/c.env", &variables),
        ("k/kustomization.yaml", &replaced),
    ];
    let repo = w.repo("config", &files);
    w.app("committed", &folder(&repo, "k"), &web, &[("write-back-target", "kustomization")]);
    w.app("patched", &folder(&repo, "k"), &web, &[("write-back-method", "argocd")]);
    w.once(&[]).ends("committed failed no-effect, patched failed no-effect");
    repo.commit("main", &[("k/kustomization.yaml", &plain)]);
    let run =
        w.once(&["--prove", "always", "--dry-run"]).ends("committed updated newer-tag, patched updated newer-tag");
    assert!(run.report()["results"].as_array().unwrap().iter().all(|result| result["proof"] == "render"));
}

#[test]
#[ignore = "needs the servers"]
fn a_values_file_of_a_chart_that_kustomize_inflates_is_proved() {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let (chart, own) = (chart_files("k/charts/service"), values(&web, "1.0.0"));
    let mut files: Vec<_> = chart.iter().map(|(path, text)| (&**path, &**text)).collect();
    files.extend([
        ("k/kustomization.yaml", "helmCharts:\n- {name: service, releaseName: r, valuesFile: v.yaml}\n"),
        ("k/v.yaml", &own),
    ]);
    let repo = w.repo("config", &files);
    w.app("shop", &folder(&repo, "k"), &web, &[("write-back-target", "helmvalues:v.yaml")]);
    let result = first(&w.once(&ALWAYS).ends("shop updated newer-tag"));
    assert!(result["proof"] == "render" && !result["reason"].as_str().unwrap().contains("unchecked"), "{result}");
}

#[test]
#[ignore = "needs the servers"]
fn a_write_to_another_branch_or_a_parents_manifest_is_proved_there() {
    let w = World::new();
    let (repo, web) = own_chart(&w, &[], &[("git-branch", "next")]);
    repo.git(&["branch", "next", "main"]);
    repo.commit("next", &[("shop/templates/pod.yaml", &pod(&[&format!("{web}:1.0.0")]))]);
    w.once(&ALWAYS).ends("shop failed no-effect");

    w.delete("Application", "shop");
    let annotations = [("write-back-target", "application:shop.json"), ("git-repository", &repo.url)];
    repo.commit(
        "main",
        &[("shop.json", &format!("{:#}", w.manifest("shop", &folder(&repo, "shop"), &web, &annotations)))],
    );
    w.app("shop", &folder(&repo, "shop"), &web, &annotations);
    assert_eq!(first(&w.once(&[]).ends("shop updated newer-tag"))["proof"], "render");
}

#[test]
#[ignore = "needs the servers"]
fn a_key_that_does_not_spell_what_runs_is_written_only_on_a_render() {
    let w = World::new();
    let variant = pod(&["WEB:{{ .Values.image.tag }}{{ if eq .Values.image.tag \"1.0.0\" }}-slim{{ end }}"]);
    let (repo, web) = own_chart(&w, &[("shop/templates/pod.yaml", &variant)], &[]);
    w.patch("Application", "shop", &json!({"status": {"summary": {"images": [format!("{web}:1.0.0-slim")]}}}));
    w.once(&["--prove", "never"]).ends("shop failed unclear-key").says("runs as 1.0.0-slim");
    assert_eq!(repo.count("push"), 0);
    assert_eq!(first(&w.once(&[]).ends("shop updated newer-tag"))["proof"], "render");
}
