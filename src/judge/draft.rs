//! Edits piled on top of one another, before anything is written.

use std::collections::HashMap;
use std::sync::Arc;

use crate::locate::Binding;
use crate::model::{Code, Problem, RepoPath, Version};
use crate::yaml::{self, Document, KeyPath};

/// A file before and after one image's edit.
pub struct Edit {
    pub path: RepoPath,
    /// `None` for a file that is created.
    before: Option<Arc<Document>>,
    after: Arc<Document>,
}

impl Edit {
    pub fn text(&self) -> &str {
        self.after.text()
    }

    pub fn diff(&self) -> String {
        unified_diff(self.path.as_str(), self.before.as_ref().map(|before| before.text()), self.after.text())
    }
}

pub fn unified_diff(name: &str, before: Option<&str>, after: &str) -> String {
    let old_name = if before.is_some() { format!("a/{name}") } else { "/dev/null".to_owned() };
    let diff = similar::TextDiff::from_lines(before.unwrap_or_default(), after);
    diff.unified_diff().header(&old_name, &format!("b/{name}")).to_string()
}

fn refused(name: &str, error: &yaml::Error) -> Problem {
    Code::EditRefused
        .problem(format!("{name} was left as it is: {error}"), "write the key there by hand once, as a plain string")
}

/// The files of one branch that have been edited so far.
#[derive(Default)]
pub struct Draft {
    files: HashMap<RepoPath, Arc<Document>>,
}

impl Draft {
    /// Sets all of a site's keys, or none. A file that already has them is not returned.
    pub fn apply(&mut self, binding: &Binding, to: &Version) -> Result<Vec<Edit>, Problem> {
        let mut edits: Vec<Edit> = Vec::new();
        for (place, path) in binding.places.iter().filter_map(|place| Some((place, place.file.as_ref()?))) {
            for op in place.ops(to) {
                let position = if let Some(position) = edits.iter().position(|edit| edit.path == *path) {
                    position
                } else {
                    let before = self.read(binding, path)?;
                    edits.push(Edit { path: path.clone(), after: before.clone().unwrap_or_default(), before });
                    edits.len() - 1
                };
                let edit = &mut edits[position];
                if let Some(after) =
                    yaml::apply(&edit.after, place.document, &op).map_err(|error| refused(path.as_str(), &error))?
                {
                    edit.after = Arc::new(after);
                }
            }
        }
        edits.retain(|edit| edit.before.as_ref().is_none_or(|before| !Arc::ptr_eq(before, &edit.after)));
        self.files.extend(edits.iter().map(|edit| (edit.path.clone(), edit.after.clone())));
        Ok(edits)
    }

    fn read(&self, binding: &Binding, path: &RepoPath) -> Result<Option<Arc<Document>>, Problem> {
        if let Some(edited) = self.files.get(path) {
            return Ok(Some(edited.clone()));
        }
        let file =
            binding.checkout.as_ref().map(|checkout| checkout.find(&RepoPath::root(), path.as_str())).transpose()?;
        file.filter(|file| file.entry.is_some()).map(|file| file.read()).transpose()
    }

    /// Sets a site's keys in the Application that stands at `prefix` in one document of `manifest`.
    pub fn apply_to_manifest(
        binding: &Binding,
        to: &Version,
        name: &str,
        manifest: &str,
        document: usize,
        prefix: &KeyPath,
    ) -> Result<String, Problem> {
        let ops = binding.places.iter().flat_map(|place| place.ops(to)).map(|op| op.under(prefix));
        let step: yaml::EditStep = ops.map(|op| (document, op)).collect();
        let file = Document::parse(manifest).map_err(|error| refused(name, &error))?;
        let edited = yaml::apply_all(&file, &[step], |_, after| after.to_owned()).pop().unwrap_or(Ok(None));
        Ok(edited.map_err(|error| refused(name, &error))?.unwrap_or_else(|| manifest.to_owned()))
    }
}
