//! What the demo stands on: manifests and a git repository, made from `config/demo`.

use std::net::SocketAddr;
use std::path::Path;

use git2::build::TreeUpdateBuilder;
use git2::{DiffFormat, FileMode, Repository, RepositoryInitOptions, Signature};

const APPLICATION: &str = include_str!("../../../config/demo/application.yaml");
const ROOT: &str = include_str!("../../../config/demo/root.yaml");
const FILES: [(&str, &str); 2] = [
    ("shop/common.yaml", include_str!("../../../config/demo/common.yaml")),
    ("shop/production.yaml", include_str!("../../../config/demo/production.yaml")),
];

/// A registry's mirror serves only images, so the chart needs its real address.
fn filled_in(manifest: &str, repository: &Path, registry: SocketAddr) -> String {
    let url = serde_json::Value::from(repository.to_string_lossy()).to_string();
    manifest.replace("\"REPOSITORY\"", &url).replace("registry.example/charts", &format!("{registry}/charts"))
}

/// The shop and its parent, as a cluster would have them.
pub(super) fn shop_manifests(repository: &Path, registry: SocketAddr) -> String {
    filled_in(&format!("{APPLICATION}---\n{ROOT}"), repository, registry)
}

pub(super) fn shop_files(repository: &Path, registry: SocketAddr) -> Vec<(String, String)> {
    // It is Argo CD that marks what it has created.
    let own: String = filled_in(APPLICATION, repository, registry)
        .split_inclusive('\n')
        .filter(|line| !line.contains("tracking-id"))
        .collect();
    FILES
        .into_iter()
        .chain([("apps/shop.yaml", &*own)])
        .map(|(name, text)| (name.to_owned(), text.to_owned()))
        .collect()
}

pub(super) fn create_repository(path: &Path, files: &[(String, String)]) -> Result<(), git2::Error> {
    let repository = Repository::init_opts(path, RepositoryInitOptions::new().bare(true).initial_head("main"))?;
    let mut update = TreeUpdateBuilder::new();
    for (name, text) in files {
        update.upsert(name, repository.blob(text.as_bytes())?, FileMode::Blob);
    }
    let empty = repository.find_tree(repository.treebuilder(None)?.write()?)?;
    let tree = repository.find_tree(update.create_updated(&repository, &empty)?)?;
    let author = Signature::now("demo", "demo@example.com")?;
    repository.commit(Some("HEAD"), &author, &author, "Add the shop\n", &tree, &[]).map(drop)
}

/// A commit as `git show` has it, read back from the repository: its header and its diff.
pub(super) fn show(path: &Path, id: &str) -> Result<(String, String), git2::Error> {
    let repository = Repository::open_bare(path)?;
    let commit = repository.find_commit(id.parse()?)?;
    let message: String =
        commit.message()?.lines().flat_map(|line| [if line.is_empty() { "" } else { "    " }, line, "\n"]).collect();
    let changes = repository.diff_tree_to_tree(Some(&commit.parent(0)?.tree()?), Some(&commit.tree()?), None)?;
    let mut diff = String::new();
    changes.print(DiffFormat::Patch, |_, _, line| {
        diff.extend(Some(line.origin()).filter(|origin| "+- ".contains(*origin)));
        diff.push_str(&String::from_utf8_lossy(line.content()));
        true
    })?;
    Ok((format!("commit {id}\nAuthor: {}\n\n{message}", commit.author()), diff))
}
