//! The files and folders that a `write-back-target` names by path.

use super::files::{Checkout, File};
use super::overlay::{Overlay, kustomization_in};
use super::overlay_fields::without_key;
use super::refs::referenced_source;
use super::resolved::ResolvedSource;
use super::view::{Halt, Tree, Unread, View};
use crate::model::{Code, Problem, RepoPath, RepoUrl, hide_logins};

fn checkout(view: &View<'_>, index: usize) -> Result<Option<Checkout>, Halt> {
    match view.tree(index)? {
        Tree::Git(checkout) => Ok(Some(checkout)),
        Tree::Unread(Unread::Failed(problem)) => Err(problem.into()),
        Tree::Unread(Unread::Opaque(_)) => Ok(None),
    }
}

/// The files that `helmvalues:PATH` can mean for this source, the likeliest first.
pub fn values_files(view: &View<'_>, resolved: &ResolvedSource<'_>, path: &str) -> Result<Vec<File>, Halt> {
    let sources = &view.app.sources;
    let reference = referenced_source(view.app, path).map_err(|problem| {
        let cause = format!("`write-back-target` names `{}`, but no git source has that ref", hide_logins(path));
        Code::InvalidAnnotation.problem(cause, problem.remedy)
    })?;
    let in_archive = resolved.source.is_from_chart_repository();
    let refs = (0..sources.len())
        .filter(|&index| sources[index].ref_name.is_some() && !sources[index].is_from_chart_repository());
    let (owners, folder, path): (Vec<_>, _, _) = match reference {
        Some((owner, rest)) => (vec![owner], RepoPath::root(), rest),
        None if in_archive => (refs.collect(), RepoPath::root(), path),
        None => (std::iter::once(resolved.index).chain(refs).collect(), resolved.folder_as_written(), path),
    };
    if let Some(url) = view.other_repository() {
        let revision = owners.first().map_or("HEAD", |&owner| &sources[owner].revision);
        return Ok(vec![view.destination(url, revision)?.find(&folder, path)?]);
    }
    let wanted = view.git.and_then(|git| git.repository.as_ref());
    let mut files = Vec::new();
    for owner in owners.into_iter().filter(|&owner| wanted.is_none_or(|url| url.id() == sources[owner].url.id())) {
        if let Some(checkout) = checkout(view, owner)? {
            files.push(checkout.find(&folder, path)?);
        }
    }
    Ok(files)
}

/// The kustomization in `folder`, or in the source's own.
pub fn kustomization_file(resolved: &ResolvedSource<'_>, folder: Option<&str>) -> Result<Option<File>, Problem> {
    let Tree::Git(checkout) = &resolved.tree else { return Ok(None) };
    kustomization_in(&checkout.find(&resolved.folder, folder.unwrap_or("."))?)
}

/// The position among the overlay's kustomizations of the one in `folder`, or of the source's own.
pub fn kustomization(
    resolved: &ResolvedSource<'_>,
    overlay: &Overlay,
    folder: Option<&str>,
) -> Result<Option<usize>, Problem> {
    if overlay.named.is_some() {
        return Ok(overlay.named);
    }
    let (Some(_), Tree::Git(_)) = (folder, &resolved.tree) else { return Ok(Some(overlay.top())) };
    let Some(wanted) = kustomization_file(resolved, folder)? else { return Ok(None) };
    Ok(overlay.kustomizations.iter().rposition(|known| known.file.as_ref().is_some_and(|(file, _)| file.is(&wanted))))
}

/// Whether some kustomization mentions `file`: as a resource, a patch, or a chart's values.
pub fn is_read_by(overlay: &Overlay, file: &File) -> bool {
    overlay.kustomizations.iter().filter_map(|known| known.file.as_ref()).any(|(own, document)| {
        let folder = own.path.parent();
        let mut found = false;
        for root in document.roots() {
            root.walk(&mut |_, node| {
                let mut paths = node.text().into_iter().flat_map(|text| [text, without_key(text)]);
                found |= paths.any(|path| folder.join(path).as_ref() == Some(&file.path));
            });
        }
        found && own.checkout.is(&file.checkout)
    })
}

/// Whether a remote base of the overlay is in the repository of `file`, and follows its branch.
pub fn is_among_remotes(overlay: &Overlay, file: &File) -> bool {
    let (own, snapshot) = (file.checkout.url.id(), &file.checkout.snapshot);
    overlay.remotes.iter().any(|remote| {
        let remote = remote.trim_start_matches("git::");
        let (address, query) = remote.split_once('?').unwrap_or((remote, ""));
        let revision = query.split('&').find_map(|pair| pair.strip_prefix("ref=").or(pair.strip_prefix("version=")));
        let address = if address.contains(':') { address.to_owned() } else { format!("https://{address}") };
        // The folder follows the repository's path, with or without a sign of where that ends.
        let mut ends = address.match_indices('/').map(|(at, _)| at).chain([address.len()]);
        ends.any(|end| RepoUrl::new(&address[..end]).id() == own) && snapshot.serves(revision.unwrap_or_default())
    })
}
