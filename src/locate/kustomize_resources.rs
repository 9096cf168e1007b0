//! The references to an image in a Kustomize source's own resources and patches.

use super::kustomize::entry_label;
use super::kustomize_chains::uses_of;
use super::references::Reference;
use crate::model::{Code, Problem};
use crate::rules::ImageRule;
use crate::source::{File, ImageUse, Overlay, ResolvedSource, Tree, image_fields, patch_files};

/// Those in the source's folder, or under `path`. Fails if Kustomize would undo a write to one.
pub(super) fn references(
    rule: ImageRule<'_>,
    resolved: &ResolvedSource<'_>,
    overlay: &Overlay,
    path: Option<&str>,
) -> Result<Vec<Reference>, Problem> {
    let Tree::Git(checkout) = &resolved.tree else { return Ok(Vec::new()) };
    let within = checkout.find(&resolved.folder, path.unwrap_or("."))?.path;
    let (mut references, mut origins) = (Vec::new(), Vec::new());
    overlay.check_size()?;
    for (position, kustomization) in overlay.kustomizations.iter().enumerate() {
        let Some((own, document)) = &kustomization.file else { continue };
        let resources = kustomization.resources.iter().cloned().map(|file| (file, false));
        for (file, is_patch) in resources.chain(patch_files(own, document).into_iter().map(|file| (file, true))) {
            let is_own = file.path.is_within(&within) || (path.is_none() && position == overlay.top());
            if !is_own || !file.exists() {
                continue;
            }
            let is_wanted =
                |name: &str| rule.image.is(name) || rule.image.is(&overlay.trace(position, is_patch, name).name);
            for reference in Reference::among(&file, &image_fields(&*file.read()?), rule.is_matched, is_wanted) {
                check_entries(rule, resolved, overlay, (position, is_patch), &reference)?;
                origins.push((position, is_patch));
                references.push(reference);
            }
        }
    }
    for (patch, _) in
        uses_of(rule, overlay).filter(|(used, _)| used.is_patch && !is_among(used.file.as_ref(), &references))
    {
        let is_earlier = |&(position, is_patch): &(usize, bool)| {
            overlay.covers(patch.position, position) && (position != patch.position || !is_patch)
        };
        if let Some((reference, _)) = references.iter().zip(&origins).find(|(_, origin)| is_earlier(origin)) {
            let shown = patch.file.as_ref().map_or_else(|| "an inline patch".to_owned(), |file| file.path.to_string());
            let cause = format!("{shown} sets the image after {} is read", reference.file.path);
            let remedy = "remove the image from that patch, or use `write-back-target: kustomization`";
            return Err(Code::Masked.problem(cause, remedy));
        }
    }
    Ok(references)
}

fn check_entries(
    rule: ImageRule<'_>,
    resolved: &ResolvedSource<'_>,
    overlay: &Overlay,
    (position, is_patch): (usize, bool),
    reference: &Reference,
) -> Result<(), Problem> {
    // Kustomize leaves other fields alone, such as a custom resource's own `image`.
    let text = &reference.field.value.text;
    let is_seen = |used: &ImageUse| {
        used.reference == *text && used.file.as_ref().is_some_and(|file| file.path == reference.file.path)
    };
    if !overlay.inputs().uses.iter().any(is_seen) {
        return Ok(());
    }
    let chain = overlay.trace(position, is_patch, text);
    // A mirror of the same image keeps the tag.
    let renamed = chain.steps.last().filter(|_| !rule.image.ends_like(&chain.name));
    let Some(step) = chain.setter().or(renamed) else { return Ok(()) };
    let (entry, file) = (entry_label(resolved, overlay, step), &reference.file.path);
    Err(Code::Masked.problem(
        format!("{entry} is applied after {file}, so a write there would not deploy"),
        "remove that entry, or choose the `write-back-target` that writes it",
    ))
}

fn is_among(file: Option<&File>, references: &[Reference]) -> bool {
    file.is_some_and(|file| references.iter().any(|reference| reference.file.path == file.path))
}

/// Whether nothing but `references` could give the image a tag.
pub(super) fn are_the_only_origin(rule: ImageRule<'_>, overlay: &Overlay, references: &[Reference]) -> bool {
    overlay.knows_all_images(overlay.top())
        && overlay.inputs().rewriters.is_empty()
        && uses_of(rule, overlay).all(|(used, chain)| {
            let has_suffix = chain.steps.iter().any(|(_, entry)| entry.tag_suffix.is_some());
            is_among(used.file.as_ref(), references) && !has_suffix
        })
}
