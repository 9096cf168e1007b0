//! Renders an Application with the real `helm` and `kustomize`, passing them what Argo CD would. It shares no code with the program.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::process::try_sh;
use super::{Repo, chart_files};

/// The manifests of an Application whose git sources are all in `repo`, at `main`.
pub fn render(app: &Value, repo: &Repo) -> Result<String, String> {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    repo.unpack("main", root);
    for (path, text) in chart_files(".archive") {
        std::fs::create_dir_all(root.join(&path).parent().unwrap()).unwrap();
        std::fs::write(root.join(path), text).unwrap();
    }
    let sources = app["spec"]["sources"].as_array().map_or(std::slice::from_ref(&app["spec"]["source"]), Vec::as_slice);
    let mut manifests = Vec::new();
    for mut source in sources.iter().cloned() {
        let Some(folder) =
            source["chart"].as_str().map(|_| ".archive").or(source["path"].as_str()).map(|path| root.join(path))
        else {
            continue;
        };
        for name in [
            ".argocd-source.yaml".to_owned(),
            format!(".argocd-source-{}.yaml", app["metadata"]["name"].as_str().unwrap()),
        ] {
            if let Ok(text) = std::fs::read_to_string(folder.join(name)) {
                json_patch::merge(&mut source, &serde_saphyr::from_str(&text).map_err(|error| error.to_string())?);
            }
        }
        manifests.extend(if folder.join("Chart.yaml").exists() {
            helm(&source["helm"], root, &folder)?
        } else {
            kustomize(&source["kustomize"], &folder)?
        });
    }
    Ok(String::from_utf8(manifests).unwrap())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn helm(settings: &Value, root: &Path, folder: &Path) -> Result<Vec<u8>, String> {
    let mut command = Command::new("helm");
    command.args(["template", "release", "."]).current_dir(folder);
    for entry in items(&settings["valueFiles"]).filter_map(Value::as_str) {
        command
            .arg("--values")
            .arg(entry.strip_prefix("$values/").map_or_else(|| folder.join(entry), |path| root.join(path)));
    }
    command.args(["--values", "-"]);
    for parameter in items(&settings["parameters"]) {
        let (name, value) =
            parameter["name"].as_str().zip(parameter["value"].as_str()).ok_or("a parameter is not a string")?;
        command
            .arg(if parameter["forceString"] == true { "--set-string" } else { "--set" })
            .arg(format!("{name}={value}"));
    }
    let inline = settings
        .get("valuesObject")
        .map_or_else(|| settings["values"].as_str().unwrap_or_default().to_owned(), Value::to_string);
    try_sh(&mut command, inline.as_bytes())
}

fn kustomize(settings: &Value, folder: &Path) -> Result<Vec<u8>, String> {
    let images: Vec<_> = items(&settings["images"]).filter_map(Value::as_str).collect();
    if !images.is_empty() {
        try_sh(Command::new("kustomize").args(["edit", "set", "image"]).args(images).current_dir(folder), b"")?;
    }
    for key in ["patches", "components"].into_iter().filter(|key| settings[key].is_array()) {
        let path = folder.join("kustomization.yaml");
        let mut own: Value = serde_saphyr::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
        own[key] = items(&own[key]).chain(items(&settings[key])).cloned().collect();
        std::fs::write(path, own.to_string()).unwrap();
    }
    try_sh(Command::new("kustomize").arg("build").arg(folder), b"")
}
