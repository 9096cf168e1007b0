//! Commits made straight from file contents.

use git2::{Oid, Repository};

use super::folders::Folders;
use super::pack::Pack;
use super::signing::SigningKey;
use crate::model::{FileChange, RepoPath};
use crate::net::Failure;

#[derive(Debug, Clone)]
pub struct Author {
    pub name: String,
    pub email: String,
    pub key: Option<SigningKey>,
}

impl Author {
    /// Git refuses an empty name, and angle brackets in either part.
    pub fn is_valid(&self) -> bool {
        [&self.name, &self.email].iter().all(|part| !part.trim().is_empty() && !part.contains(['<', '>', '\n']))
    }
}

pub struct Commit {
    pub message: String,
    /// Each path once.
    pub files: Vec<(RepoPath, FileChange)>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("{}", .0.message())]
    Git(#[from] git2::Error),
    #[error(transparent)]
    Pack(#[from] std::io::Error),
    #[error("{0}")]
    Signing(Failure),
}

/// One commit on top of the other, the first on `base`: their ids, and a pack of all that is new in them.
pub(super) fn build(
    repository: &Repository,
    base: Oid,
    commits: Vec<Commit>,
    author: &Author,
) -> Result<(Vec<Oid>, Vec<u8>), Error> {
    // A branch that is only moved may be moved to a commit that the mirror lacks.
    if commits.is_empty() {
        return Ok((Vec::new(), Pack::new().finish()?));
    }
    let signer = author.key.as_ref().map(SigningKey::load).transpose().map_err(|why| Error::Signing(why.into()))?;
    let who = format!("{} <{}> {}", author.name.trim(), author.email.trim(), jiff::Zoned::now().strftime("%s %z"));
    let mut pack = Pack::new();
    let mut folders = Folders::new(repository.odb()?);
    let mut tree = repository.find_commit(base)?.tree_id();
    let mut made = Vec::new();
    for Commit { message, files } in commits {
        let blobs = files.iter().map(|(path, change)| match change {
            FileChange::Put(blob) => Ok((path.as_str(), Some(pack.add_blob(blob)?))),
            FileChange::Delete => Ok((path.as_str(), None)),
        });
        let blobs: Vec<_> = blobs.collect::<std::io::Result<_>>()?;
        tree = folders.rewrite(&mut pack, "", Some(tree), &blobs)?;
        let header = format!("tree {tree}\nparent {}\nauthor {who}\ncommitter {who}\n", made.last().unwrap_or(&base));
        let mut text = format!("{header}\n{message}");
        if let Some(signer) = &signer {
            let signature = signer.sign(&text).map_err(Error::Signing)?;
            text = format!("{header}gpgsig {}\n\n{message}", signature.trim_end().replace('\n', "\n "));
        }
        made.push(pack.add_commit(&text)?);
    }
    Ok((made, pack.finish()?))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::io::Write;

    use git2::build::TreeUpdateBuilder;
    use git2::{FileMode, Signature};
    use proptest::collection::{btree_map, vec};

    use super::*;

    type Files = BTreeMap<String, String>;

    /// libgit2 must unpack each commit, and arrive at the same tree from the same files.
    fn agrees_with_libgit2(start: &Files, commits: &[Files]) {
        let folder = tempfile::tempdir().unwrap();
        super::super::library::set_up().unwrap();
        let repository = Repository::init_bare(&folder).unwrap();
        let updated = |tree: Oid, files: &Files| {
            let mut update = TreeUpdateBuilder::new();
            for (path, text) in files {
                let mode = if start.contains_key(path) { FileMode::BlobExecutable } else { FileMode::Blob };
                update.upsert(path.as_str(), repository.blob(text.as_bytes()).unwrap(), mode);
            }
            update.create_updated(&repository, &repository.find_tree(tree).unwrap()).unwrap()
        };
        let mut tree = updated(repository.treebuilder(None).unwrap().write().unwrap(), start);
        let someone = Signature::now("a", "a@example.com").unwrap();
        let base = repository.commit(None, &someone, &someone, "", &repository.find_tree(tree).unwrap(), &[]).unwrap();
        let commit = |files: &Files| Commit {
            message: "update\n".into(),
            files: files
                .iter()
                .map(|(path, text)| {
                    (RepoPath::root().join(path).unwrap(), FileChange::Put(crate::model::Blob::new(text).unwrap()))
                })
                .collect(),
        };
        let author = Author { name: "a".into(), email: "a@example.com".into(), key: None };
        let (ids, pack) = build(&repository, base, commits.iter().map(commit).collect(), &author).unwrap();
        let objects = repository.odb().unwrap();
        let mut writer = objects.packwriter().unwrap();
        writer.write_all(&pack).unwrap();
        writer.commit().unwrap();
        assert_eq!(ids.len(), commits.len());
        for (index, (id, files)) in ids.iter().zip(commits).enumerate() {
            let made = repository.find_commit(*id).unwrap();
            assert!(files.keys().all(|path| made.tree().unwrap().get_path(path.as_ref()).is_ok()));
            tree = updated(tree, files);
            assert_eq!(
                (made.tree_id(), made.parent_id(0).unwrap()),
                (tree, *[&[base], &ids[..]].concat().get(index).unwrap())
            );
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(40))]

        #[test]
        fn commits_are_those_that_libgit2_makes(
            start in btree_map("((a|a-|b)/){0,2}(a|b)\\.y", "[xy]{0,2}", 0..6),
            commits in vec(btree_map("((a|a-|b)/){0,2}(a|b|a0)\\.y", "[xy]{0,2}", 1..4), 1..8),
        ) {
            agrees_with_libgit2(&start, &commits);
        }
    }

    #[test]
    fn a_long_run_of_commits_to_a_wide_folder_is_packed_rightly() {
        let file = |number: usize, text: &str| (format!("apps/{number:0200}.yaml"), text.to_owned());
        let commits: Vec<Files> =
            (0..60).map(|number| [file(number * 10, "new"), file(number * 10 + 1, "new")].into()).collect();
        agrees_with_libgit2(&(0..600).map(|number| file(number, "old")).collect(), &commits);
    }
}
